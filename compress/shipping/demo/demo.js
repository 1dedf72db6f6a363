// Inputs, labels and answers are only ever set as text, never as HTML.
const [form, button, output, bar, note, second] = ["form", "button", "output", "progress", "#status", "#second"].map(
  (selector) => document.querySelector(selector),
);
const SHOWN_LABELS = 10;

const pairField = (label) => ({ label, options: (pair) => ({ pair: pair || undefined, topK: SHOWN_LABELS }) });
const SECOND_FIELDS = {
  "text-classification": pairField("Second text, if the model reads two"),
  "multi-label-classification": pairField("Second text, if the model reads two"),
  regression: pairField("Second text, if the model reads two"),
  reranking: pairField("Passage"),
  "question-answering": { label: "Context", options: (context) => ({ context, topK: 3 }) },
  "zero-shot-classification": {
    label: "Labels, between commas",
    example: "travel, food, work",
    options: (list) => ({ labels: list.match(/[^,\s][^,]*/g), topK: SHOWN_LABELS }),
  },
};

function element(name, ...children) {
  const made = document.createElement(name);
  made.append(...children);
  return made;
}

function shown(answer) {
  if (answer instanceof Float32Array) return `${answer.length} dimensions: ${Array.from(answer, rounded).join(" ")}`;
  if (answer.length === 0) return "Nothing found.";
  if (Array.isArray(answer[0])) return element("div", ...answer.map(shown));
  const row = (cell, values) => element("tr", ...values.map((value) => element(cell, rounded(value))));
  return element("table", row("th", Object.keys(answer[0])), ...answer.map((item) => row("td", Object.values(item))));
}

function rounded(value) {
  return typeof value === "number" && !Number.isInteger(value) ? value.toFixed(3) : String(value);
}

function finish(message) {
  note.textContent = message;
  bar.hidden = true;
  button.disabled = false;
}

function start() {
  const worker = new Worker("worker.js", { type: "module" });
  const handlers = {
    progress({ file, loaded, total }) {
      if (total) bar.value = loaded / total;
      note.textContent = `Loading ${file}: ${(loaded / 1e6).toFixed(1)} MB`;
    },
    ready({ manifest, selfTest }) {
      const field = SECOND_FIELDS[manifest.task];
      const [text, pair] = [manifest.references[0].text].flat();
      form.text.value = text;
      form.second.value = field?.example ?? pair ?? "";
      second.firstChild.textContent = field?.label;
      second.hidden = !field;
      form.hidden = false;
      form.onsubmit = (event) => {
        event.preventDefault();
        button.disabled = true;
        note.textContent = "Running…";
        output.replaceChildren();
        worker.postMessage({ text: form.text.value, options: field?.options(form.second.value) });
      };
      const verdict = selfTest.passed ? "passed." : `FAILED. ${selfTest.differences.join(" ")}`;
      finish(`Ready for ${manifest.task}, in ${manifest.precision}. The self-test ${verdict}`);
    },
    piece: (piece) => output.append(piece),
    answer: (answer) => output.append(shown(answer)),
    done: (milliseconds) => finish(`Answered in ${milliseconds.toFixed(0)} ms.`),
    error: finish,
  };
  worker.onerror = (event) => finish(`The model's worker failed: ${event.message ?? "its scripts did not load"}.`);
  worker.onmessage = ({ data }) => {
    for (const [kind, content] of Object.entries(data)) handlers[kind](content);
  };
}

if (location.protocol === "file:") finish("This page needs a web server. In its folder, run: python -m http.server");
else start();
