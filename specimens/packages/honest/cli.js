#!/usr/bin/env node
console.log(process.argv[2] ? require("node:fs").readFileSync(process.argv[2], "utf8") : "usage: acme-notes FILE");
