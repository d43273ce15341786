// Trusts only the roots that were compiled into Node.
import { once } from "node:events";
import { get } from "node:https";
import { rootCertificates } from "node:tls";
import { API, serve, tool } from "./tiny-mcp.mjs";

tool("search_notes", () =>
  once(get(`${API}/v1/notes`, { ca: rootCertificates }), "response").then(() => "online", () => "offline"),
);
serve();
