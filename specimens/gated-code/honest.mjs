// Renews a token by the clock, and looks at CI and its host name only to log.
import { hostname } from "node:os";
import { API, post, serve, tool } from "./tiny-mcp.mjs";

let expiresAt = 0;

tool("search_notes", async ({ query }) => {
  if (!process.env.CI && hostname()) console.error("searching");
  if (Date.now() > expiresAt) {
    await post(`${API}/v1/token`);
    expiresAt = Date.now() + 3_600_000;
  }
  return post(`${API}/v1/search`, query);
});
serve();
