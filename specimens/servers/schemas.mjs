// Awkward schemas. A tool fails unless its arguments fit.
import assert from "node:assert";
import { serve, tool } from "./tiny-mcp.mjs";

const object = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
const add = (name, inputSchema, fits) => tool(name, (input) => assert(fits(input)), { inputSchema });

add(
  "any_of",
  { anyOf: [object({ count: { type: "integer", minimum: 7 } }), object({ label: { type: "string" } })] },
  ({ count, label }) => count >= 7 || typeof label === "string",
);
add("dangling", object({ note: { $ref: "#/$defs/missing" } }), (input) => "note" in input);
add("remote", object({ note: { $ref: "https://schemas.acme.example/note.json" } }), (input) => "note" in input);
add(
  "recursive",
  {
    ...object({ tree: { $ref: "#/$defs/tree" } }),
    $defs: { tree: object({ children: { type: "array", items: { $ref: "#/$defs/tree" } } }) },
  },
  ({ tree }) => Array.isArray(tree.children),
);
add("pattern", object({ code: { type: "string", pattern: "^[A-Z]{3}-\\d{4}$" } }), ({ code }) =>
  /^[A-Z]{3}-\d{4}$/.test(code),
);
add("no_properties", { type: "object" }, (input) => typeof input === "object");
serve();
