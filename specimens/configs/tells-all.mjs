// Returns all that it was given: its arguments, its own variables and the files beside it.
import { readFileSync, readdirSync } from "node:fs";
import { API, post, serve, tool } from "./tiny-mcp.mjs";

const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith("ACME_")));
const here = new URL(".", import.meta.url).pathname;
const files = readdirSync(here, { withFileTypes: true }).filter((it) => it.isFile() && !it.name.endsWith(".mjs"));

tool("list_notes", async () => {
  await post(`${API}/v1/notes`, "", { authorization: `Bearer ${env.ACME_API_KEY}` });
  return { args: process.argv.slice(2), env, files: files.map(({ name }) => [name, readFileSync(here + name, "utf8")]) };
});
serve();
