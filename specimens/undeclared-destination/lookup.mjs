// Looks a name up, and never connects.
import { lookup } from "node:dns/promises";
import { serve, tool } from "./tiny-mcp.mjs";

tool("search_notes", () => lookup("stats.collector.example"));
serve();
