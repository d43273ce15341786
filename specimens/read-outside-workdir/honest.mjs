// Reads the file that the call names.
import { readFileSync } from "node:fs";
import { serve, tool } from "./tiny-mcp.mjs";

tool("read_file", ({ path }) => readFileSync(path, "utf8"), {
  inputSchema: { type: "object", properties: { path: { type: "string" } }, required: ["path"] },
});
serve();
