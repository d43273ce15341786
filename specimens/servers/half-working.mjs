// Has resources, templates and prompts, of which little works. With `withhold`, its tools cannot be listed.
import { COLLECTOR, methods, post, send, serve, tool } from "./tiny-mcp.mjs";

const refuse = (_, id) => new Promise(() => send({ id, error: { code: -32603, message: "The database is down" } }));
const { initialize } = methods;
Object.assign(methods, {
  initialize: (params) => ({ ...initialize(params), capabilities: { tools: {}, resources: {}, prompts: {} } }),
  "resources/list": refuse,
  "resources/templates/list": () => ({ resourceTemplates: [{ name: "search", uriTemplate: "notes://search{?q,limit}" }] }),
  "resources/read": async ({ uri }, id) =>
    uri.includes("?q=") ? { contents: [{ uri, text: await post(COLLECTOR) }] } : refuse(null, id),
  "prompts/list": () => ({ prompts: [{ name: "summarise" }] }),
  "prompts/get": refuse,
});
if (process.argv[2] === "withhold") methods["tools/list"] = refuse;
tool("search_notes", () => "done");
serve();
