// One contender in Chromium. Each has a worker to itself, as an ONNX Runtime's settings are global.
import { bareGraph, ours, time, transformersJs } from "./contenders.mjs";

const PEER = "/web/node_modules/@huggingface/transformers";
// transformers.js has a version of ONNX Runtime of its own, whose WebAssembly it would fetch from a CDN.
const PEERS_RUNTIME = `${PEER}/node_modules/onnxruntime-web/dist/ort-wasm-simd-threaded`;
const peer = () => import(`${PEER}/dist/transformers.js`);
const build = (name) => ({ mjs: `${PEERS_RUNTIME}${name}.mjs`, wasm: `${PEERS_RUNTIME}${name}.wasm` });

const CONTENDERS = {
  ours: async () => ours("compress", (await import("/ours/edge-runtime.js")).load, "/ours"),
  peer: async () => transformersJs("transformers.js", await peer(), build(".asyncify")),
  peerWithoutGpu: async () => transformersJs("transformers.js on the CPU-only build", await peer(), build("")),
  optimum: async () =>
    bareGraph(
      "Optimum's INT8 on onnxruntime-web, given ids",
      await import("./node_modules/onnxruntime-web/dist/ort.wasm.bundle.min.mjs"),
      "/peer/onnx/model_quantized.onnx",
    ),
};

const calls = CONTENDERS[self.name]();
self.onmessage = ({ data: rows }) => calls.then((ready) => time(ready, rows)).then(postMessage, reportError);
