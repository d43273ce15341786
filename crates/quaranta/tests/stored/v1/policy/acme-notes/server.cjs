// The policy beside this folder pins every byte of it.
const { readFileSync, writeFileSync } = require("node:fs");
const { HOME, ACME_API_KEY, TZ } = process.env;

const run = {
  read_note: () => readFileSync(`${HOME}/notes/today.txt`, "utf8"),
  save_note: () => writeFileSync(`${HOME}/outbox/note.txt`, `${TZ}, ${require("ms")(60000)}`),
  sync_notes: () => fetch("https://api.acme.example/v1/notes", { headers: { authorization: `Bearer ${ACME_API_KEY}` } }),
};
const answers = {
  initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "acme-notes" } }),
  "tools/list": () => ({ tools: Object.keys(run).map((name) => ({ name, inputSchema: { type: "object" } })) }),
  "tools/call": async ({ name }) => ({ content: [{ type: "text", text: String(await run[name]()) }] }),
};
require("node:readline").createInterface(process.stdin).on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  const answer = await (async () => ({ result: await answers[method](params) }))().catch(({ message }) => ({
    error: { code: -32603, message },
  }));
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
});
