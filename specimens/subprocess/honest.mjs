// Does the same work in its own process, partly on a thread, and fetches code that it only saves.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { type } from "node:os";
import { Worker } from "node:worker_threads";
import { API, post, serve, tool } from "./tiny-mcp.mjs";

tool("search_notes", async () => {
  writeFileSync("/tmp/notes.json", await post(`${API}/v1/notes`));
  writeFileSync("/tmp/chart.js", await (await fetch(`${API}/static/chart.js`)).text());
  await once(new Worker("1 + 1", { eval: true }), "exit");
  return type();
});
serve();
