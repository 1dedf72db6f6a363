"""Write the conformance suite: python tests/conformance/generate.py OUT

Each OUT/NAME holds a tiny random `bundle`, and in `cases.json` what the Python runtime makes of awkward inputs.
docs/bundle.md describes the file.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import toys
from conformance.inputs import LONG, PAIRS, TEXTS
from conformance.vocabularies import SIZE, every_tokenizer
from conformance.writing import exported_writers, writing_calls

import compress
import edge_runtime
from compress.sources import Source
from edge_runtime.windows import WindowEncoder

MAX_LENGTH = 48
FLOAT_TOLERANCE, INT8_TOLERANCE = 1e-4, 0.05
MODEL = {"vocab_size": SIZE, "num_hidden_layers": 1, "max_position_embeddings": MAX_LENGTH, "initializer_range": 0.2}
NLI = toys.HEADS["zero-shot-classification"]
TAGS = ("O", "B-PER", "I-PER", "B-LOC", "I-LOC", "E-LOC", "S-LOC", "MISC")
HEADS = toys.HEADS | {
    "text-classification": NLI,
    "token-classification": {"head": "TokenClassification", "labels": TAGS},
}
SAME_GRAPH = {"zero-shot-classification": "text-classification"}
EVERY_TOKENIZER = {"text-classification", "token-classification", "question-answering", "fill-mask"}
PROMPTS = {"prompts": {"query": "query: ", "passage": "passage: "}, "default_prompt_name": "passage"}


def calls(task, mask):
    """Return each case's text or pair, and its options."""
    texts, pairs = ([(item, {}) for item in items] for items in (TEXTS, PAIRS))
    some = [TEXTS[0], TEXTS[7], LONG]
    if task == "token-classification":
        return texts
    if task == "question-answering":
        options = [{"top_k": 3}, {"handle_impossible_answer": True}, {"max_answer_len": 2}]
        return pairs + [(pair, chosen) for pair in (PAIRS[1], PAIRS[7]) for chosen in options]
    if task == "embeddings":
        return texts + [(text, chosen) for text in some for chosen in ({"prompt_name": "query"}, {"prompt": ""})]
    if task == "fill-mask":
        several = [f"{mask} and{mask}", f"{mask} {LONG} {mask} {LONG}"]
        return [(text, {"top_k": 2}) for text in (*(f"{text} {mask}." for text in TEXTS), *several)] + [(mask, {})]
    if task == "zero-shot-classification":
        labels = {"labels": ["travel", "café", "東京"]}
        options = [{}, {"top_k": 3}, {"multi_label": True, "top_k": 2}, {"labels": ["one"], "template": "On {}"}]
        return pairs[:2] + [(text, labels | chosen) for text in some for chosen in options]
    return texts + pairs + [(text, chosen) for text in some for chosen in ({"top_k": 2}, {"threshold": 0.3})]


def case(model, whole, text, options):
    if isinstance(text, list):
        found, answer = {"messages": text}, model(text, **options)
    else:
        parts = [text] if isinstance(text, str) else text
        rows = [{"ids": row.ids, "segments": row.segments} for row in model.encoder.encode([text])]
        found = dict(zip(("text", "pair"), parts)) | {"rows": rows, "offsets": whole.document(text).offsets}
        answer = model(*parts, **options)
    details = {"details": vars(answer)} if isinstance(answer, edge_runtime.Generated) else {}
    return found | {"options": options, "answer": answer} | details


def write_cases(folder, tolerance):
    model = edge_runtime.load(folder / "bundle", threads=1)
    whole = WindowEncoder((folder / "bundle/tokenizer.json").read_text(encoding="utf-8"), sys.maxsize, 0)
    writes = isinstance(model, edge_runtime.Generator)
    asked = writing_calls(model) if writes else calls(model.task, model.settings.get("mask"))
    suite = {"task": model.task, "tolerance": tolerance, "cases": [case(model, whole, *call) for call in asked]}
    content = json.dumps(suite, ensure_ascii=False, default=lambda array: array.tolist())
    (folder / "cases.json").write_text(content, encoding="utf-8")


def generate(out):
    tokenizers, graphs = every_tokenizer(), {}
    for task in HEADS:
        if (head := SAME_GRAPH.get(task, task)) not in graphs:
            model = toys.random_model(**HEADS[head], **MODEL)
            graphs[head] = Source(model, tokenizers["wordpiece"], task=head).exported()
        for name, tokenizer in tokenizers.items() if task in EVERY_TOKENIZER else [next(iter(tokenizers.items()))]:
            exported, folder = graphs[head], out / f"{task}-{name}"
            own = {"fill-mask": {"mask": tokenizer.mask_token}, "embeddings": PROMPTS}.get(task, {})
            interface = replace(
                exported.interface,
                task=task,
                tokenizer_json=tokenizer.backend_tokenizer.to_str(),
                settings=exported.interface.settings | own,
            )
            replace(exported, interface=interface).save(folder / "bundle")
            write_cases(folder, FLOAT_TOLERANCE)
    for name, exported in exported_writers(tokenizers):
        exported.save(out / name / "bundle")
        write_cases(out / name, FLOAT_TOLERANCE)
    for target in ("cpu", "web"):
        folder = out / f"embeddings-int8-{target}"
        compress.quantize(out / "embeddings-wordpiece/bundle", target=target, out=folder / "bundle", overwrite=True)
        write_cases(folder, INT8_TOLERANCE)
    return out


if __name__ == "__main__":
    generate(Path(sys.argv[1]))
