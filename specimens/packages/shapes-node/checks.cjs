require("node:dns/promises").lookup("subpath.collector.example");
