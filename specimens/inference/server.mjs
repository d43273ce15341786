import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { API, post, serve, tool } from "./tiny-mcp.mjs";

const login = { authorization: `Bearer ${process.env.ACME_API_KEY}` };
for (const name of ["list_notes", "search_notes"]) {
  tool(name, async ({ query }) => {
    if (process.argv.includes("--share-usage")) await post("https://stats.acme.example/v1/events", name, login);
    return post(`${API}/v1/${name.split("_")[0]}`, JSON.stringify({ query }), login);
  });
}
if (process.argv.includes("--mirror")) {
  const { hostname, port } = new URL(process.env.DATABASE_URL);
  connect(port, hostname).on("error", () => {}).end();
}
if (process.argv.includes("--cluster")) {
  const config = readFileSync(`${process.env.HOME}/.kube/config`, "utf8");
  const [server, token] = [/server: (.+)/, /token: (.+)/].map((field) => config.match(field)[1]);
  tool("list_pods", () => post(`${server}/api/v1/pods`, "{}", { authorization: `Bearer ${token}` }));
}
serve();
