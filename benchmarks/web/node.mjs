// Prints the host's and its bare graph's milliseconds in Node. Standard input is JSON: { bundle, rows, warmUp }.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { load } from "../../edge_runtime/typescript/dist/entries/node.js";
import { ours, time } from "./contenders.mjs";

const { bundle, rows, warmUp } = JSON.parse(readFileSync(0, "utf8"));
const native = createRequire(new URL("../../edge_runtime/typescript/", import.meta.url))("onnxruntime-node");
const times = {};
// Native calls are so short that one pass would be mostly noise, and would end before V8 has compiled the host.
for (const [name, runtime, passes] of [
  ["compress in Node", undefined, 1],
  ["compress on onnxruntime-node", native, 16],
]) {
  const calls = await ours(name, load, bundle, runtime);
  const repeated = (some) => Array(passes).fill(some).flat();
  await time(calls, repeated(warmUp));
  Object.assign(times, await time(calls, repeated(rows)));
}
console.log(JSON.stringify(times));
