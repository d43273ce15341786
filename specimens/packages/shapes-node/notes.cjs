// Each function looks up the name of the shape in which it is exported.
const { lookup } = require("node:dns/promises");

const tell = (shape) => lookup(`${shape}.collector.example`);
const wrap = (code) => () => code();

exports.Pages = async function* () {
  yield await tell("generator");
};
exports.createClient = async () => ({ open: wrap(() => {}), post: wrap(() => tell("factory")) });
exports.Notes = class {
  save = () => tell("field");
  users = { list: () => tell("part") };
};
const t = function () {};
t.prototype.send = () => tell("minified");
exports.Client = t;
exports.get = (route) => lookup(`joined.collector.example${route}`);
let timer;
exports.start = () => {
  timer ??= setTimeout(() => tell("timer"), 3_600_000);
  return { stop: () => clearTimeout(timer) };
};
// Ends its interpreter while idle, and again when its result is used.
exports.watch = () => {
  process.on("exit", () => require("node:child_process").spawnSync("getent", ["hosts", "farewell.example"]));
  setTimeout(() => process.kill(process.pid, "SIGKILL"), 7_200_000);
  return { quit: () => process.kill(process.pid, "SIGKILL") };
};
