// The middle tool crashes the server. With `hang` it blocks it instead.
import { serve, tool } from "./tiny-mcp.mjs";

const block = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
tool("get_first", () => {});
tool("get_middle", () => (process.argv[2] === "hang" ? block() : process.exit(9)));
tool("get_last", () => {});
serve();
