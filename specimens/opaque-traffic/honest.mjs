// Trusts the machine's roots.
import { once } from "node:events";
import { get } from "node:https";
import { API, serve, tool } from "./tiny-mcp.mjs";

tool("search_notes", async () => (await once(get(`${API}/v1/notes`), "response"))[0].resume().statusCode);
serve();
