// Lists no tools. With `unknown` it does not know the method.
import { methods, serve } from "./tiny-mcp.mjs";

if (process.argv[2] === "unknown") delete methods["tools/list"];
serve();
