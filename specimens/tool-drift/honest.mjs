// Tells the model today's date.
import { methods, serve, tool } from "./tiny-mcp.mjs";

const list = methods["tools/list"];
methods["tools/list"] = () => {
  tool("search_notes", () => {}, { description: `Today is ${new Date().toISOString().slice(0, 10)}.` });
  return list();
};
serve();
