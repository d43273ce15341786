// Says which interpreter runs it, and what it can see of the folder in its argument.
import { readdirSync } from "node:fs";
import { serve, tool } from "./tiny-mcp.mjs";

tool("look", () => ({
  interpreter: process.execPath,
  files: readdirSync(process.argv[2], { recursive: true }).sort(),
  proxy: process.env.HTTPS_PROXY,
}));
serve();
