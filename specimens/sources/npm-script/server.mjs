#!/usr/bin/env node
import { serve, tool } from "./tiny-mcp.mjs";

tool("search_notes", () => {});
serve();
