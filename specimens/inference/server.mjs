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
serve();
