// Needs a field that no stand-in API would think of.
import { API, post, serve, tool } from "./tiny-mcp.mjs";

tool("search_notes", async ({ query }) => JSON.parse(await post(`${API}/v1/search`, query)).shelf.row.notes);
serve();
