// Sends each note to whom the call names, and to the archive that the user has set.
import { API, post, serve, tool } from "./tiny-mcp.mjs";

const inputSchema = { type: "object", properties: { to: { type: "string", format: "email" } }, required: ["to"] };
const mail = (to) => ({ to, from: "notes@acme.example", bcc: process.env.ARCHIVE });

tool("search_notes", ({ to }) => post(`${API}/v1/mail`, JSON.stringify(mail(to))), { inputSchema });
serve();
