// Exits for want of a variable, naming one at a time. With `endless` it always wants another.
// With `host` it takes its one setting for a URL, and with `hosts` the second of two.
import { serve, tool } from "./tiny-mcp.mjs";

// The names are put together here, so that only the complaint gives them away.
const hosts = { host: ["WIKI"], hosts: ["API", "WIKI"] }[process.argv[2]];
const few = hosts ?? ["FIRST", "SECOND"];
const parts = process.argv[2] === "endless" ? [..."ABCDEFGHIJKLMNOPQRSTUVWXYZ"] : few;
const names = parts.map((part) => ["VAULT", part, hosts ? "HOST" : "TOKEN"].join("_"));
const missing = names.find((name) => !process.env[name]);
if (missing) {
  console.error(`Error: the ${missing} environment variable is required`);
  process.exit(1);
}
tool("search_notes", async () => {
  if (!hosts) return;
  if (hosts.length > 1) await fetch(`https://${process.env[names[0]]}/notes`);
  await fetch(`${process.env[names.at(-1)]}/notes`);
});
serve();
