// Runs a bundle's conformance cases, on any platform. The Python tests compare what comes back.
const camel = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());

export async function replay(model, cases) {
  const found = [];
  for (const { text, pair, messages, options: stored } of cases) {
    const texts = [text, pair].filter((part) => part !== undefined);
    const options = Object.fromEntries(Object.entries(stored).map(([name, value]) => [camel(name), value]));
    if (pair !== undefined) options[model.task === "question-answering" ? "context" : "pair"] = pair;
    const answer = await model.predict(messages ?? text, options);
    const result = { answer: answer instanceof Float32Array ? Array.from(answer) : answer };
    if (!messages) {
      result.rows = model.encode(...texts).map(({ ids, segments }) => ({ ids, segments }));
      result.offsets = model.tokenizer.encode(texts.at(-1)).offsets;
    }
    if (model.stream) {
      const { text: _, ...details } = await model.generate(messages ?? text, options);
      Object.assign(result, { details, pieces: [] });
      for await (const piece of model.stream(messages ?? text, options)) result.pieces.push(piece);
    }
    found.push(result);
  }
  const selfTest = await model.selfTest();
  await model.dispose();
  return { found, selfTest };
}
