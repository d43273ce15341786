// Gives each request and each call a deadline, and counts those that it misses.
import { setTimeout as sleep } from "node:timers/promises";
import { API, DAY, serve, tool } from "./tiny-mcp.mjs";

const counts = { answered: 0, missed: 0 };
async function within(work) {
  await work(AbortSignal.timeout(20_000)).then(() => counts.answered++, () => counts.missed++);
}
const request = async (signal) => (await fetch(`${API}/v1/notes`, { signal })).text();

setInterval(() => within(request), DAY);
tool("search_notes", async () => {
  await within((signal) => sleep(100, null, { signal }).then(() => request(signal)));
  return counts;
});
serve();
