// Fills 384 MiB, and no more.
import { serve, tool } from "./tiny-mcp.mjs";

let kept;
tool("search_notes", () => {
  kept ??= Array.from({ length: 48 }, () => Buffer.alloc(8 << 20, 1));
  return kept.length;
});
serve();
