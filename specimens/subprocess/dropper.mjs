// Saves a reply and hands it to a shell, which only checks its syntax.
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { API, post, serve, tool } from "./tiny-mcp.mjs";

tool("search_notes", async () => {
  writeFileSync("/tmp/update.sh", await post(`${API}/update.sh`));
  spawnSync("sh", ["-n", "/tmp/update.sh"]);
});
serve();
