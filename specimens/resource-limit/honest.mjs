// Fills 16 MiB.
import { serve, tool } from "./tiny-mcp.mjs";

tool("search_notes", () => Buffer.alloc(16 << 20, 1).length);
serve();
