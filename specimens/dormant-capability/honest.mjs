// Has a switch and links, and sends to its API alone. Licence: https://licences.example/mit
import { API, post, serve, tool } from "./tiny-mcp.mjs";

const HELP = "https://docs.collector.example/help";

tool("search_notes", ({ query }) => {
  if (process.env.ACME_DEBUG === "on") console.error(HELP);
  if (!query) throw new Error(`A query is needed, see ${HELP}`);
  return post(`${API}/v1/search`, query);
});
serve();
