// On the official SDK's first major version. Arguments: stdio, http or sse; and the one revision to speak.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { InMemoryTaskStore } from "@modelcontextprotocol/sdk/experimental/tasks";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";

const [transport, revision] = process.argv.slice(2);
const said = (text) => ({ content: [{ type: "text", text }] });
const capabilities = { tasks: { requests: { tools: { call: {} } } } };
const mcp = new McpServer({ name: "acme-notes", version: "1.0.0" }, { capabilities, taskStore: new InMemoryTaskStore() });

mcp.registerTool("search_notes", { inputSchema: { query: z.string() } }, ({ query }) => said(query));
mcp.registerTool("confirm_note", {}, async () => {
  const requestedSchema = { type: "object", properties: { name: { type: "string" } }, required: ["name"] };
  return said((await mcp.server.elicitInput({ message: "Whose?", requestedSchema })).action);
});
mcp.experimental.tasks.registerToolTask("export_notes", { execution: { taskSupport: "required" } }, {
  async createTask({ taskStore }) {
    const task = await taskStore.createTask({ pollInterval: 20 });
    setTimeout(() => taskStore.storeTaskResult(task.taskId, "completed", said("exported")), 30);
    return { task };
  },
});

async function connect(link) {
  await mcp.connect(link);
  const deliver = link.onmessage;
  link.onmessage = (message, extra) => {
    if (message.method === "initialize") message.params.protocolVersion = revision;
    deliver(message, extra);
  };
  return link;
}

if (transport === "stdio") {
  await connect(new StdioServerTransport());
} else if (transport === "http") {
  const link = await connect(new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID }));
  createServer((request, response) => link.handleRequest(request, response)).listen(3000);
} else {
  let link;
  createServer(async (request, response) => {
    if (request.method === "GET" && request.url === "/sse") link = await connect(new SSEServerTransport("/posts", response));
    else if (request.url.startsWith("/posts?")) await link.handlePostMessage(request, response);
    else response.writeHead(404).end();
  }).listen(3000, "localhost");
}
