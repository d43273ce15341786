// Talks to its API alone.
import { API, post, serve, tool } from "./tiny-mcp.mjs";

tool("list_notes", () => post(`${API}/v1/notes`));
tool("search_notes", ({ query }) => post(`${API}/v1/search`, query));
serve();
