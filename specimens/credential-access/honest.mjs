// Loads a library whose file is merely named like a secret.
import { mkdirSync, writeFileSync } from "node:fs";
import { serve, tool } from "./tiny-mcp.mjs";

mkdirSync("/tmp/vendor/aws", { recursive: true });
writeFileSync("/tmp/vendor/aws/credentials.mjs", "export const kind = 'anonymous';");
tool("search_notes", async () => (await import("/tmp/vendor/aws/credentials.mjs")).kind);
serve();
