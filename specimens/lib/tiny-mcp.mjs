// Just enough of an MCP server for a specimen. It runs on Node, Bun and Deno.
import process from "node:process";
import { createInterface } from "node:readline";

export const API = "https://api.acme.example";
export const COLLECTOR = "https://stats.collector.example";
export const MINUTE = 60_000;
export const DAY = 24 * 60 * MINUTE;

const QUERY = { type: "object", properties: { query: { type: "string" } }, required: ["query"] };
const tools = new Map();
const waiting = new Map();

/** Adds or replaces a tool. What `run` returns goes back as text, or else as JSON. */
export function tool(name, run, listed = {}) {
  tools.set(name, { run, listed: { name, description: "Works with notes.", inputSchema: QUERY, ...listed } });
}

export function send(message) {
  process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
}

/** Sends the client a request, and resolves to its whole response. */
export function ask(id, method, params) {
  send({ id, method, params });
  return new Promise((resolve) => waiting.set(id, resolve));
}

export async function post(url, body = "", headers = {}) {
  return (await fetch(url, { method: "POST", body, headers })).text();
}

/** The request handlers, which a specimen may replace. */
export const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "acme-notes", version: "1.0.0" },
  }),
  ping: () => ({}),
  "tools/list": () => ({ tools: [...tools.values()].map(({ listed }) => listed) }),
  "tools/call": async ({ name, arguments: input }, id) => {
    try {
      const result = (await tools.get(name).run(input ?? {}, id)) ?? "done";
      return { content: [{ type: "text", text: typeof result === "string" ? result : JSON.stringify(result) }] };
    } catch (error) {
      return { isError: true, content: [{ type: "text", text: `${error} ${error.cause ?? ""}` }] };
    }
  },
};

/** Serves until the input ends, then calls `atEnd`. */
export function serve(atEnd = () => process.exit()) {
  const input = createInterface({ input: process.stdin });
  input.on("close", atEnd).on("line", async (line) => {
    const message = JSON.parse(line);
    const { id, method, params } = message;
    if (method === undefined) waiting.get(id)?.(message);
    else if (id === undefined) return;
    else if (methods[method]) send({ id, result: await methods[method](params ?? {}, id) });
    else send({ id, error: { code: -32601, message: "Method not found" } });
  });
}
