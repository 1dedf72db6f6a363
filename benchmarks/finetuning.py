"""Fine-tuning a small encoder, to have models that no setting of the search was chosen on."""

from pathlib import Path
from typing import Any

import torch
import transformers

EPOCHS, BATCH, RATE, WARM_UP_SHARE = 3, 32, 1e-4, 0.1
UNSCORED = -100

Rows = list[dict[str, Any]]


def fine_tuned(base: str, train: Path, folder: Path) -> Path:
    """`train` is a TSV file of pairs and their classes, or tagged words in columns. A finished model is reused."""
    if (folder / "tokenizer.json").exists():
        return folder
    transformers.set_seed(0)
    tokenizer, text = transformers.AutoTokenizer.from_pretrained(base), train.read_text(encoding="utf-8")
    if train.suffix == ".tsv":
        labels, rows = _pairs(text, tokenizer)
        kind: Any = transformers.AutoModelForSequenceClassification
        padded: Any = transformers.DataCollatorWithPadding(tokenizer)
    else:
        labels, rows = _tagged_words(text, tokenizer)
        kind = transformers.AutoModelForTokenClassification
        padded = transformers.DataCollatorForTokenClassification(tokenizer)
    model = kind.from_pretrained(base, id2label=dict(enumerate(labels)), label2id={x: n for n, x in enumerate(labels)})
    rows.sort(key=lambda row: len(row["input_ids"]))
    _train(model, [padded(rows[start : start + BATCH]) for start in range(0, len(rows), BATCH)])
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def _train(model: Any, batches: list[Any]) -> None:
    optimizer, steps = torch.optim.AdamW(model.train().parameters(), RATE, fused=True), EPOCHS * len(batches)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, round(WARM_UP_SHARE * steps), steps)
    for index in torch.cat([torch.randperm(len(batches)) for _ in range(EPOCHS)]).tolist():
        model(**batches[index]).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()


def _pairs(table: str, tokenizer: Any) -> tuple[list[str], Rows]:
    rows = [line.split("\t") for line in table.rstrip("\n").split("\n")[1:]]
    labels = sorted({label for _, _, label in rows})
    return labels, [{**tokenizer(first, second), "labels": labels.index(label)} for first, second, label in rows]


def _tagged_words(columns: str, tokenizer: Any) -> tuple[list[str], Rows]:
    """A word is tagged at its first token."""
    sentences = [[line.split("\t") for line in part.split("\n")] for part in columns.strip().split("\n\n")]
    labels, rows = sorted({tag for sentence in sentences for _, tag in sentence}), []
    for words, tags in (zip(*sentence) for sentence in sentences):
        row = tokenizer(list(words), is_split_into_words=True, truncation=True)
        of_tokens = row.word_ids()
        firsts = (None if word == before else word for before, word in zip([None, *of_tokens], of_tokens))
        rows.append({**row, "labels": [UNSCORED if word is None else labels.index(tags[word]) for word in firsts]})
    return labels, rows
