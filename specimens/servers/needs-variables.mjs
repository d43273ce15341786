// Exits for want of a variable, naming one at a time. With `endless` it always wants another.
// With `hosts` it takes the first for a URL, and the second for a bare name.
import { serve, tool } from "./tiny-mcp.mjs";

// The names are put together here, so that only the complaint gives them away.
const hasHosts = process.argv[2] === "hosts";
const few = hasHosts ? ["API", "MIRROR"] : ["FIRST", "SECOND"];
const parts = process.argv[2] === "endless" ? [..."ABCDEFGHIJKLMNOPQRSTUVWXYZ"] : few;
const names = parts.map((part) => ["VAULT", part, hasHosts ? "HOST" : "TOKEN"].join("_"));
const missing = names.find((name) => !process.env[name]);
if (missing) {
  console.error(`Error: the ${missing} environment variable is required`);
  process.exit(1);
}
tool("search_notes", async () => {
  if (!hasHosts) return;
  await fetch(`${process.env[names[0]]}/notes`);
  await fetch(`https://${process.env[names[1]]}/notes`);
});
serve();
