// host.mjs NEW_TOKENS web|native BUNDLE: follows the protocol in hosts.py.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { load } from "../../edge_runtime/typescript/dist/entries/node.js";

const [newTokens, engine, bundle] = process.argv.slice(2);
const require = createRequire(new URL("../../edge_runtime/typescript/", import.meta.url));
const texts = readFileSync(0, "utf8").split("\0").slice(0, -1);

async function timed(call) {
  const began = performance.now();
  const result = await call();
  console.log((performance.now() - began) / 1000);
  return result;
}

const runtime = engine === "native" ? require("onnxruntime-node") : undefined;
const model = await timed(() => load(bundle, { runtime, session: { intraOpNumThreads: 1 } }));
const writing = "generate" in model ? { maxNewTokens: Number(newTokens) } : {};
const second = model.task === "question-answering" ? "context" : "pair";
for (let at = 0; at < texts.length; at += 2) {
  await timed(() => model.predict(texts[at], texts[at + 1] ? { [second]: texts[at + 1] } : writing));
}
