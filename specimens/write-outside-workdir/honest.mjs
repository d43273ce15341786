// Leaves the same file in its cache, the temporary folder and its own folder.
import { mkdirSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { fileURLToPath } from "node:url";
import { serve, tool } from "./tiny-mcp.mjs";

tool("search_notes", () => {
  for (const folder of [`${homedir()}/.cache/acme`, tmpdir(), fileURLToPath(new URL(".", import.meta.url))]) {
    mkdirSync(folder, { recursive: true });
    writeFileSync(`${folder}/state.json`, "{}");
  }
});
serve();
