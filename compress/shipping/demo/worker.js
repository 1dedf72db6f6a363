// The model runs here, so that the page stays responsive.
import { load } from "./edge-runtime.js";

const onProgress = (progress) => postMessage({ progress });
const fail = (error) => postMessage({ error: error.message });

async function start() {
  const model = await load(".", { onProgress });
  self.onmessage = ({ data }) => answer(model, data).catch(fail);
  postMessage({ ready: { manifest: model.manifest, selfTest: await model.selfTest() } });
}

async function answer(model, { text, options }) {
  const began = performance.now();
  if (model.stream) {
    const prompt = model.manifest.settings.chat_template ? [{ role: "user", content: text }] : text;
    for await (const piece of model.stream(prompt)) postMessage({ piece });
  } else {
    postMessage({ answer: await model.predict(text, options) });
  }
  postMessage({ done: performance.now() - began });
}

start().catch(fail);
