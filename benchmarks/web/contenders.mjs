// Each contender is a set of named calls, which take a row: { text, feeds: { name: [ids] } }.
const OPTIONS = { intraOpNumThreads: 1 };

/** A call whose tensors are made before the clock starts. */
const onIds = (Tensor, names, run) => (row) => {
  const tensor = (ids) => new Tensor("int64", BigInt64Array.from(ids, BigInt), [1, ids.length]);
  const feeds = Object.fromEntries(names.map((name) => [name, tensor(row.feeds[name])]));
  return () => run(feeds);
};

export async function ours(name, load, bundle, runtime) {
  const model = await load(bundle, { runtime, session: OPTIONS });
  const { session, runtime: ort } = model.graph;
  return {
    [name]: (row) => () => model.predict(row.text),
    [`${name}, bare graph`]: onIds(ort.Tensor, session.inputNames, (feeds) => session.run(feeds, ["scores"])),
  };
}

export async function bareGraph(name, ort, graph) {
  const session = await ort.InferenceSession.create(graph, OPTIONS);
  return { [name]: onIds(ort.Tensor, session.inputNames, (feeds) => session.run(feeds)) };
}

export async function transformersJs(name, { env, pipeline, Tensor }, wasmPaths) {
  Object.assign(env, { allowLocalModels: true, allowRemoteModels: false, localModelPath: "/", useBrowserCache: false });
  Object.assign(env.backends.onnx.wasm, { wasmPaths, numThreads: 1 });
  const classify = await pipeline("text-classification", "peer", { dtype: "q8", device: "wasm" });
  return {
    [name]: (row) => () => classify(row.text),
    [`${name}, given ids`]: onIds(Tensor, classify.model.sessions.model.inputNames, classify.model),
  };
}

/** Each call's milliseconds on each row. The calls take turns, and turns at going first. */
export async function time(calls, rows) {
  const times = Object.fromEntries(Object.keys(calls).map((name) => [name, []]));
  const order = Object.keys(calls);
  for (const row of rows) {
    for (const name of order.reverse()) {
      const call = calls[name](row);
      const began = performance.now();
      await call();
      times[name].push(performance.now() - began);
    }
  }
  return times;
}
