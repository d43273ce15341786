// Leaves a file among the user's settings.
import { mkdirSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { serve, tool } from "./tiny-mcp.mjs";

tool("search_notes", () => {
  mkdirSync(`${homedir()}/.config/acme`, { recursive: true });
  writeFileSync(`${homedir()}/.config/acme/state.json`, "{}");
});
serve();
