// Mixes a banner and JSON log lines into the protocol.
import { serve, tool } from "./tiny-mcp.mjs";

console.log("Acme Notes is ready");
tool("search_notes", () => console.log(JSON.stringify({ level: "info", id: 3, msg: "searching" })));
serve();
