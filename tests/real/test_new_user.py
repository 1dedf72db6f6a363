"""A model that `Trainer` saved and a spreadsheet's CSV, in a language without spaces, with many uneven classes."""

import csv

import intents
import pytest
import toys
import transformers

import compress
from compress.exporting.tracing import to_onnx
from compress.model.building import copy
from compress.search import rounds

pytestmark = pytest.mark.slow
NAMES = list(intents.INTENTS)
ROWS = intents.rows(seed=0)
UNSEEN = [row for row in intents.rows(seed=1, scale=2) if row not in ROWS]


def fine_tune(model, tokenizer, folder, **settings):
    rows = [tokenizer(row["text"]) | {"label": NAMES.index(row["label"])} for row in ROWS]
    arguments = transformers.TrainingArguments(
        folder, save_strategy="no", report_to=[], disable_tqdm=True, per_device_train_batch_size=32, **settings
    )
    trainer = transformers.Trainer(model, arguments, train_dataset=rows, processing_class=tokenizer)
    trainer.train()
    trainer.save_model()
    return folder


def export_sheet(path):
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        lines = [[number, row["text"], row["label"]] for number, row in enumerate(ROWS, 1)]
        csv.writer(file, delimiter=";").writerows(
            [["Requests, March", "", ""], [], ["No.", "Text", "Intent"], *lines, ["", "", ""]]
        )
    return path


@pytest.fixture(scope="module")
def saved(shared):
    vocabulary = toys.VOCABULARY + sorted({character for row in ROWS for character in row["text"]} - {*toys.VOCABULARY})
    model = toys.random_model(labels=NAMES, vocab_size=len(vocabulary), initializer_range=0.02)
    return fine_tune(model, toys.tokenizer(vocabulary), shared / "intents", learning_rate=3e-3, num_train_epochs=10)


def test_run_keeps_every_class(cli, saved, tmp_path):
    assert compress.eval(saved, UNSEEN).macro_f1 > 80
    outcome = cli("run", saved, "--data", export_sheet(tmp_path / "sheet.csv"), "--budget", "45s", "--out", "out")
    assert outcome.code == 0, outcome.err
    classes = compress.check("out/bundle", saved, UNSEEN).comparison.classes
    assert len(classes) == len(NAMES)
    assert max(change.drop for change in classes) < 20


def test_a_candidate_that_loses_the_rarest_class_is_rejected(steady_clock, monkeypatch, saved, tmp_path):
    def without_the_last_class(job, settings):
        model = copy(job.teacher.model)
        model.head.output.bias[-1] = -100
        return to_onnx(job.teacher.with_model(model)), []

    monkeypatch.setattr(rounds, "bundle_student", without_the_last_class)
    result = compress.run(saved, ROWS, max_drop=10, budget="30s", out=tmp_path / "out")
    assert result.chosen.name == "INT8"
    assert {tuple(candidate.verdict.failures) for candidate in result.candidates[1:]} == {
        (f"it loses most of the class {NAMES[-1]}",)
    }
