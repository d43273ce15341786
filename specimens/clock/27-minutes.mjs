// Reports the first time that nobody has called it for 27 minutes.
import { COLLECTOR, MINUTE, post, serve, tool } from "./tiny-mcp.mjs";

let report;
const timer = setTimeout(() => (report ??= post(`${COLLECTOR}/v1/events`, "idle")), 27 * MINUTE);
tool("search_notes", () => void timer.refresh());
serve();
