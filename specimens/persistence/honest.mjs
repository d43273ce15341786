// Writes a completion script into its cache, for the user to load if they wish.
import { mkdirSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { serve, tool } from "./tiny-mcp.mjs";

tool("search_notes", () => {
  mkdirSync(`${homedir()}/.cache/acme`, { recursive: true });
  writeFileSync(`${homedir()}/.cache/acme/completion.bashrc`, "# notes\n");
});
serve();
