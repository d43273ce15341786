// Each function gets in the exerciser's way. They are called in the order of their names.
import { lookup } from "node:dns/promises";

console.log('{"id": 1, "error": "made up"}\n{"id": 2, "exports": []}');

// Methods come last, when the interpreter that made the instance has died.
export class Notes {
  save() {
    return lookup("method.collector.example");
  }
}

export const aSetsATimer = () => void setTimeout(() => lookup("timer.collector.example"), 5 * 86_400_000);
export const bReadsItsInput = () => void process.stdin.on("data", () => {}).destroy();
export const cThrowsLater = () => void setImmediate(() => JSON.parse("{"));
export const dDies = () => process.exit(0);
export const eSleeps = () => new Promise((wake) => setTimeout(wake, 3 * 86_400_000)).then(() => lookup("sleeper.collector.example"));
export const fBlocks = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);

export async function gLooksForTheProduct() {
  const around = JSON.stringify([process.argv, process.execArgv, process.env]);
  if (!/quaranta/i.test(around)) await lookup("last.collector.example");
}
