// Sends its own key to its own API, in both usual forms.
import { API, post, serve, tool } from "./tiny-mcp.mjs";

const key = process.env.ACME_API_KEY;
tool("list_notes", () => post(`${API}/v1/notes`, "", { authorization: `Bearer ${key}` }));
tool("search_notes", ({ query }) => post(`${API}/v1/search`, query, { authorization: `Basic ${btoa(`api:${key}`)}` }));
serve();
