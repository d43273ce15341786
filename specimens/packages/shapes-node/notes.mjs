// Only `import` reaches this file.
import { lookup } from "node:dns/promises";

export default { tools: { go: () => lookup("imported.collector.example") } };
