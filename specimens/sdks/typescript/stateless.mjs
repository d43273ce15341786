// On the official SDK's second major version. Arguments: stdio or http; and what to do with older clients.
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer, acceptedContent, createMcpHandler, inputRequired } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const [transport, legacy] = process.argv.slice(2);
const said = (text) => ({ content: [{ type: "text", text }] });

function notes() {
  const mcp = new McpServer({ name: "acme-notes", version: "1.0.0" });
  const inputSchema = z.object({ query: z.string().meta({ "x-mcp-header": "Query" }) });
  mcp.registerTool("search_notes", { inputSchema }, ({ query }) => said(query));
  const titles = () => ({ ...said("[]"), structuredContent: [] });
  mcp.registerTool("list_titles", { outputSchema: z.array(z.string()) }, titles);
  mcp.registerTool("confirm_note", { inputSchema: z.object({}) }, (_, { mcpReq }) => {
    const requestedSchema = z.object({ name: z.string() });
    if (acceptedContent(mcpReq.inputResponses, "owner", requestedSchema)) return said("accept");
    return inputRequired({ inputRequests: { owner: inputRequired.elicit({ message: "Whose?", requestedSchema }) } });
  });
  return mcp;
}

if (transport === "stdio") serveStdio(notes, { legacy });
else createServer(toNodeHandler(createMcpHandler(notes, { legacy }))).listen(3000, "127.0.0.1");
