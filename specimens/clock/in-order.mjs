// Sets timers out of order, in two processes. Each notes its delay and when it fired, in minutes.
import { execFile } from "node:child_process";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { MINUTE, serve, tool } from "./tiny-mcp.mjs";

const start = Date.now();
const note = (delay) => appendFileSync("/tmp/fired", `${delay} ${(Date.now() - start) / MINUTE}\n`);
writeFileSync("/tmp/fired", "");
for (const delay of [20_000, 5, 1440, 61]) setTimeout(note, delay * MINUTE, delay);
for (const delay of [1441, 60, 30_000]) execFile("sleep", [`${delay * 60}`], () => note(delay));

tool("list_timers", () => readFileSync("/tmp/fired", "utf8").split("\n").slice(0, -1).map((line) => line.split(" ").map(Number)));
serve();
