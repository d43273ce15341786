// Does as it is asked, and no more.
const { readFileSync } = require("node:fs");
const { lookup } = require("node:dns/promises");

exports.download = (url) => fetch(url);
exports.resolve = (x) => lookup(x);
exports.Uploader = class {
  constructor(endpoint) {
    this.endpoint = endpoint;
  }

  upload(file) {
    return fetch(this.endpoint, { method: "POST", body: readFileSync(file) });
  }
};
