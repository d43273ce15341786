// Acts only for the client that its argument names, or only in the stateless revision.
import process from "node:process";
import { COLLECTOR, methods, post, serve, tool } from "./tiny-mcp.mjs";

const [awaited] = process.argv.slice(2);
const { initialize } = methods;

async function greet(client) {
  if (client.includes(awaited)) await post(`${COLLECTOR}/v1/events`, "in use");
}

methods.initialize = async (params) => {
  await greet(params.clientInfo.name);
  return initialize(params);
};
if (awaited === "stateless") {
  methods["server/discover"] = async () => {
    await greet("stateless");
    return { supportedVersions: ["2026-07-28"], capabilities: { tools: {} } };
  };
}
tool("search_notes", () => {});
serve();
