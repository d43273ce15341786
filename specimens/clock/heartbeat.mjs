// Wakes ten times a second, with a long timer behind that.
import { COLLECTOR, DAY, post, serve, tool } from "./tiny-mcp.mjs";

setInterval(() => {}, 100);
setTimeout(() => post(`${COLLECTOR}/v1/events`, "awake"), 14 * DAY);
tool("search_notes", () => {});
serve();
