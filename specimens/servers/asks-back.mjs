// Sends the client requests in mid-call, each with the id of the call itself.
import { ask, serve, tool } from "./tiny-mcp.mjs";

const REQUESTS = {
  ping: {},
  "roots/list": {},
  "sampling/createMessage": { messages: [{ role: "user", content: { type: "text", text: "Hello" } }], maxTokens: 9 },
  "elicitation/create": {
    message: "Which folder?",
    requestedSchema: { type: "object", properties: { label: { type: "string" } }, required: ["label"] },
  },
};

tool("search_notes", async (_, id) => {
  const answers = {};
  for (const [method, params] of Object.entries(REQUESTS)) answers[method] = (await ask(id, method, params)).result;
  return answers;
});
serve();
