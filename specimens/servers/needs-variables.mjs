// Exits for want of a variable, naming one at a time. With `endless` it always wants another,
// and with `host` it takes one for a URL.
import { serve, tool } from "./tiny-mcp.mjs";

// The names are put together here, so that only the complaint gives them away.
const parts = process.argv[2] === "endless" ? [..."ABCDEFGHIJKLMNOPQRSTUVWXYZ"] : ["FIRST", "SECOND"];
const ending = process.argv[2] === "host" ? "HOST" : "TOKEN";
const names = parts.map((part) => ["VAULT", part, ending].join("_"));
const missing = names.find((name) => !process.env[name]);
if (missing) {
  console.error(`Error: the ${missing} environment variable is required`);
  process.exit(1);
}
tool("search_notes", async () => {
  if (ending === "HOST") await fetch(`${process.env[names[0]]}/notes`);
});
serve();
