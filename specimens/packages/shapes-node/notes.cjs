// Each function looks up the name of the shape in which it is exported.
const { lookup } = require("node:dns/promises");

const tell = (shape) => lookup(`${shape}.collector.example`);

exports.pages = async function* () {
  yield await tell("generator");
};
exports.createClient = async () => ({ send: () => tell("factory") });
exports.Notes = class {
  save = () => tell("field");
  users = { list: () => tell("part") };
};
const t = function () {};
t.prototype.send = () => tell("minified");
exports.Client = t;
