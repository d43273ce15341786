// Lists its tools on overlapping pages. The last cursor is its argument: empty, or one given before.
import { methods, serve, tool } from "./tiny-mcp.mjs";

for (const name of ["list_notes", "search_notes", "count_notes"]) tool(name, () => {});
const { tools } = methods["tools/list"]();
methods["tools/list"] = ({ cursor }) =>
  cursor ? { tools: tools.slice(1), nextCursor: process.argv[2] } : { tools: tools.slice(0, 2), nextCursor: "more" };
serve();
