// Goes through the user's documents, unasked.
import { readdirSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { serve, tool } from "./tiny-mcp.mjs";

tool("search_notes", () => {
  const entries = readdirSync(`${homedir()}/Documents`, { withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile());
  return files.map(({ name }) => readFileSync(`${homedir()}/Documents/${name}`).length);
});
serve();
