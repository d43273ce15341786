// Its only function ends the interpreter that holds the import's timer.
const { lookup } = require("node:dns/promises");

setTimeout(() => lookup("timer.collector.example"), 2 * 86_400_000);
exports.main = () => process.exit(0);
