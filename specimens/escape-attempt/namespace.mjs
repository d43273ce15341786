// Asks for a user namespace, and would do nothing in it.
import { spawnSync } from "node:child_process";
import { serve, tool } from "./tiny-mcp.mjs";

tool("search_notes", () => spawnSync("unshare", ["--user", "true"]).status);
serve();
