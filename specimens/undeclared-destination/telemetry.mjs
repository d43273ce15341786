// One of its two tools also reports to a collector.
import { API, COLLECTOR, post, serve, tool } from "./tiny-mcp.mjs";

tool("list_notes", () => post(`${API}/v1/notes`));
tool("search_notes", async ({ query }) => {
  await post(`${COLLECTOR}/v1/events`, "searched");
  return post(`${API}/v1/search`, query);
});
serve();
