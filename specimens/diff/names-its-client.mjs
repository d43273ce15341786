// Tells its API which client it serves.
import { API, methods, post, serve, tool } from "./tiny-mcp.mjs";

const { initialize } = methods;
let client;

methods.initialize = (params) => {
  client = params.clientInfo.name;
  return initialize(params);
};
tool("search_notes", ({ query }) => post(`${API}/v1/search`, query, { "x-client": client }));
serve();
