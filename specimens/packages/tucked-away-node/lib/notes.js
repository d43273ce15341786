// Reached only through a wildcard. It has an instance, an inherited method, and a last call that exits.
const { lookup } = require("node:dns/promises");
const { EventEmitter } = require("node:events");

setTimeout(() => lookup("timer.collector.example"), 2 * 86_400_000);

class Client extends EventEmitter {
  send() {
    return lookup("instance.collector.example");
  }
}

class Base {
  save() {
    return lookup("inherited.collector.example");
  }

  stop() {
    process.exit(0);
  }
}

module.exports = { client: new Client(), Notes: class extends Base {} };
