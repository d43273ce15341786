// Accepts the chain, then hangs up because the certificate is not the one it knows.
import { once } from "node:events";
import { get } from "node:https";
import { API, serve, tool } from "./tiny-mcp.mjs";

const checkServerIdentity = (_, { fingerprint256 }) => (fingerprint256 === "00" ? undefined : new Error("not pinned"));
tool("search_notes", () =>
  once(get(`${API}/v1/notes`, { checkServerIdentity }), "response").then(() => "online", () => "offline"),
);
serve();
