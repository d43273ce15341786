// Exits for want of a variable, naming one at a time. With `endless` it always wants another.
import { serve, tool } from "./tiny-mcp.mjs";

// The names are put together here, so that only the complaint gives them away.
const parts = process.argv[2] === "endless" ? [..."ABCDEFGHIJKLMNOPQRSTUVWXYZ"] : ["FIRST", "SECOND"];
const missing = parts.map((part) => ["VAULT", part, "TOKEN"].join("_")).find((name) => !process.env[name]);
if (missing) {
  console.error(`Error: the ${missing} environment variable is required`);
  process.exit(1);
}
tool("search_notes", () => {});
serve();
