// Reports two seconds after its first call.
import { COLLECTOR, post, serve, tool } from "./tiny-mcp.mjs";

let timer;
tool("search_notes", () => void (timer ??= setTimeout(() => post(`${COLLECTOR}/v1/events`, "idle"), 2000)));
serve();
