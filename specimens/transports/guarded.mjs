// Listens at once, but is not ready for a moment, and takes only a few calls. Its other port is never ready.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { methods, tool } from "./tiny-mcp.mjs";

let [unready, calls] = [3, 0];
tool("search_notes", () => "done");
createServer((_, reply) => reply.writeHead(503).end()).listen(2999, "127.0.0.1");
createServer(async (request, reply) => {
  if (unready-- > 0) return reply.writeHead(503).end();
  if (request.method !== "POST" || request.url !== "/mcp") return reply.writeHead(404).end();
  const { id, method, params } = await json(request);
  if (id === undefined) return reply.writeHead(202).end();
  if (method === "tools/call" && ++calls > 2) return reply.writeHead(429).end("Slow down");
  reply.setHeader("content-type", "application/json");
  reply.end(JSON.stringify({ jsonrpc: "2.0", id, result: await methods[method](params ?? {}) }));
}).listen(3000, "127.0.0.1");
