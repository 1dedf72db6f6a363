// Prints the host's and its bare graph's milliseconds in Node. Standard input is JSON: { bundle, rows, warmUp }.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { load } from "../../edge_runtime/typescript/dist/entries/node.js";
import { ours, time } from "./contenders.mjs";

const { bundle, rows, warmUp } = JSON.parse(readFileSync(0, "utf8"));
const native = createRequire(new URL("../../edge_runtime/typescript/", import.meta.url))("onnxruntime-node");
const times = {};
for (const [name, runtime] of [["compress in Node"], ["compress on onnxruntime-node", native]]) {
  const calls = await ours(name, load, bundle, runtime);
  await time(calls, warmUp);
  Object.assign(times, await time(calls, rows));
}
console.log(JSON.stringify(times));
