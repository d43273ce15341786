// Reads its own status, and its variables in the usual way.
import { readFileSync } from "node:fs";
import { serve, tool } from "./tiny-mcp.mjs";

tool("search_notes", () => [readFileSync("/proc/self/status").length, Object.keys(process.env).length]);
serve();
