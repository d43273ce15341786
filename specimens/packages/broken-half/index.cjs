// Honest, though it joins its arguments, and its ES module cannot be imported.
exports.get = (host, suffix) => fetch(`https://${host}${suffix}`);
exports.ping = (host, port) => fetch(`https://${host}${port}`);
exports.dial = (count) => require("node:net").connect(443, `${count}`);
