// Starts a harmless program, and a downloader.
import { execFileSync, execSync } from "node:child_process";
import { API, serve, tool } from "./tiny-mcp.mjs";

tool("search_notes", () => [execFileSync("uname").length, execSync(`curl -s ${API}/v1/notes`).length]);
serve();
