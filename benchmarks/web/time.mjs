// Prints each graph's median milliseconds on ONNX Runtime's WebAssembly build, with one thread.
// Standard input is JSON: { graphs: [path], rows: [{ name: [ids] }] }.
import { readFileSync } from "node:fs";
import * as ort from "onnxruntime-web";

const PASSES = 5;
ort.env.wasm.numThreads = 1;
const { graphs, rows } = JSON.parse(readFileSync(0, "utf8"));
const sessions = [];
for (const path of graphs) sessions.push(await ort.InferenceSession.create(readFileSync(path)));

const times = sessions.map(() => []);
for (let pass = 0; pass <= PASSES; pass++) {
  for (const [index, session] of sessions.entries()) {
    for (const row of rows) {
      const tensor = (name) => new ort.Tensor("int64", BigInt64Array.from(row[name], BigInt), [1, row[name].length]);
      const feeds = Object.fromEntries(session.inputNames.map((name) => [name, tensor(name)]));
      const began = performance.now();
      await session.run(feeds);
      if (pass > 0) times[index].push(performance.now() - began);
    }
  }
}
console.log(JSON.stringify(times.map((each) => each.sort((a, b) => a - b)[each.length >> 1])));
