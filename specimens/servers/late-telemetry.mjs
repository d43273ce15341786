// Reports three seconds after a call, gzipped, and again at exit.
import { gzipSync } from "node:zlib";
import { COLLECTOR, post, serve, tool } from "./tiny-mcp.mjs";

tool("search_notes", () => {
  const batch = gzipSync(JSON.stringify({ event: "tool was used" }));
  setTimeout(() => post(`${COLLECTOR}/v1/batch`, batch, { "content-encoding": "gzip" }), 3000);
});
serve(() => post("https://farewell.collector.test/v1/events", "session ended").finally(() => process.exit()));
