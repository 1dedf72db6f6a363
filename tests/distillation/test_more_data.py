"""Further files of unlabelled text."""

from pathlib import Path

import numpy as np
import yaml

from compress.data.examples import NO_LABEL, Examples
from compress.distillation.augmentation import Augmenter
from compress.recipe import Recipe
from compress.verbs.inputs import read_training, without

STAGES = "stages=[{stage: prune, ffn: 0.25, tokens: 500}, {stage: distill, steps: 1}]"


def test_the_teacher_gets_the_further_texts_without_labels(checkpoint):
    given = Examples(["good1 good2", "bad1 bad2"], np.array([1, 0]), unlabelled=["word7 word8 word9"])
    rows = Augmenter(checkpoint, given.with_unlabelled()).rows(5000, 0)
    further = checkpoint.interface.encoder.encode(given.unlabelled)[0].ids
    assert {row.label for row in rows if row.tokens.ids == further} == {NO_LABEL}
    assert {row.label for row in rows} == {NO_LABEL, 0, 1}


def test_plain_text_goes_with_a_table_of_named_columns_and_never_holds_a_judging_row(checkpoint, tmp_path):
    (tmp_path / "first.csv").write_text("said,verdict\ngood1,positive\nbad1,negative\n")
    (tmp_path / "more.txt").write_text("word1 word2\nWord3  word4\n")
    recipe = Recipe(more_data=[tmp_path / "more.txt"], columns={"text_column": "said", "label_column": "verdict"})
    examples = without(read_training(tmp_path / "first.csv", recipe, checkpoint.interface), Examples(["word3 word4"]))
    assert (examples.texts, examples.unlabelled) == (["good1", "bad1"], ["word1 word2"])


def test_a_repeated_flag_changes_the_student_and_is_in_the_recipe(cli, model, train):
    Path("more.txt").write_text("word1 word2 word3 word4 word5\n" * 200)
    common = ["run", model, "--data", train, "--max-drop", 100, "--set", STAGES]
    assert cli(*common, "--out", "plain").code == cli(*common, "--data", "more.txt", "--out", "more").code == 0
    assert len({Path(run, "checkpoint/model.safetensors").read_bytes() for run in ("plain", "more")}) == 2
    assert yaml.safe_load(Path("more/recipe.yaml").read_text())["more_data"] == ["../more.txt"]
    missing = cli(*common, "--data", "nothing/more.txt", "--out", "missing")
    assert (missing.code, "nothing/more.txt" in missing.err) == (2, True)
