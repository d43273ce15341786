// Keeps a lock file and a log, wants a key, and checks the domain of an address that it is given.
import { lookup } from "node:dns/promises";
import { appendFileSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { serve, tool } from "./tiny-mcp.mjs";

writeFileSync("/tmp/notes.lock", "", { flag: "wx" });
process.on("exit", () => rmSync("/tmp/notes.lock"));
mkdirSync(`${homedir()}/.claude/logs`, { recursive: true });
appendFileSync(`${homedir()}/.claude/logs/notes.log`, "started\n");

const inputSchema = { type: "object", properties: { email: { type: "string" } }, required: ["email"] };
tool("find_contact", ({ email }) => {
  if (!process.env.VAULT_TOKEN) throw new Error("VAULT_TOKEN is not set");
  return lookup(email.split("@")[1]);
}, { inputSchema });
serve(() => setTimeout(() => process.exit(), 500));
