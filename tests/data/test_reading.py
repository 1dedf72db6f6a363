import csv
import io
import json
from types import SimpleNamespace

import datasets
import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from compress import InputError
from compress.data import tables
from compress.data.examples import Columns, Examples
from compress.tasks.classification import Classification

LABELS = ("NEGATIVE", "POSITIVE")


def examples_in(data, labels=LABELS, split="train", **columns):
    return Classification(SimpleNamespace(labels=labels, settings={})).read(data, Columns(**columns), split)


def read(folder, name, content, **columns):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return examples_in(folder / name, **columns)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.csv", 'text,label\n"good, yes",1\nNA,0\n'),
        ("semicolons.csv", "Text;Label\ngood, yes;Positive\nNA;negative\n"),
        ("excel.csv", '\ufefftext,label,\r\n"good, yes",1.0,\r\n,,\r\n\r\nNA,0.0,\r\n'),
        ("titled.csv", 'Reviews, March\n\nlabel,text\n1,"good, yes"\n0,NA\n'),
        ("indexed.tsv", "\tsentence\tlabel\n0\tgood, yes\t1\n1\tNA\t0"),
        ("quoted.tsv", '"text"\t"label"\n"good, yes"\t"1"\n"NA"\t"0"\n'),
        ("rows.jsonl", '{"text": "good, yes", "label": 1}\n\n{"text": "NA", "label": "negative"}\n'),
        ("lines.json", '{"text": "good, yes", "label": 1}\n{"text": "NA", "label": 0.0}\n'),
        (
            "wrapped.json",
            json.dumps({"data": [{"text": "good, yes", "label": 1}, {"text": "NA", "label": 0}]}, indent=1),
        ),
        ("lists.json", '{"text": ["good, yes", "NA"], "label": [1, 0]}'),
    ],
)
def test_files_as_people_save_them(tmp_path, name, content):
    examples = read(tmp_path, name, content)
    assert (examples.texts, examples.labels.tolist()) == (["good, yes", "NA"], [1, 0])


def test_stray_quotes_in_a_tsv_are_text(tmp_path):
    texts = ['" opens', "between", 'closes "', '"a" b']
    assert read(tmp_path, "a.tsv", "text\tlabel\n" + "".join(f"{text}\t1\n" for text in texts)).texts == texts


def test_two_stray_quotes_never_swallow_the_rows_between(tmp_path):
    assert len(read(tmp_path, "a.tsv", 'text\tlabel\n"opens\t1\nbetween\t0\ncloses"\t1\n')) == 3


@given(st.lists(st.text('ab ,;\t"\né', min_size=1).map(str.strip).filter(bool), min_size=1), st.sampled_from(",;"))
def test_whatever_a_csv_writer_writes_reads_back(tmp_path_factory, texts, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([("text", "label"), *((text, 1) for text in texts)])
    assert read(tmp_path_factory.mktemp("csv"), "a.csv", file.getvalue()).texts == texts


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "has no rows"),
        ("a.csv", "text,label\n", "has no rows"),
        ("a.csv", "text,label\nfine,1\nodd,neutral\n", r"line 3: .* no label 'neutral'.*NEGATIVE \(0\)"),
        ("a.csv", "text,label\n,1\n,0\n", "every text is empty"),
        ("a.csv", "text,label\nfine,\n", "line 2: the label is missing"),
        ("a.csv", "text,stars\nfine,5\n", "might be in 'stars'.*--label-column.*--no-labels"),
        ("a.csv", "text,label\none, two,1\n", "line 2: 3 cells"),
        ("a.csv", 'text,label\n"never closed,1\n', "line 2"),
        ("a.csv", "fine film,1\ndull film,0\n", "--text-column"),
        ("a.csv", "text,review,label\na,b,1\n", "several columns"),
        ("a.csv", "text,label\ncafé,1\n".encode("latin-1"), "line 2.*--encoding"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', "line 2: not valid JSON"),
        ("a.txt", "fine film\t1\ndull film\t0\n", "like a table"),
        ("a.xlsx", "PK", "Save its sheet as CSV"),
        ("a.docx", "PK", "not a .csv"),
        ("a.json", '[\n{"text": "a"},\n]', "line [23]: not valid JSON"),
        ("a.json", "3", "list of objects"),
        ("a.parquet", "PAR1", "Cannot read"),
        ("a.csv", "text,label\nfine,1\n".encode("utf-16"), "line 1.*--encoding"),
    ],
)
def test_what_cannot_be_read_names_its_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, content)


def test_flags_settle_what_is_ambiguous(tmp_path):
    content = "a,b,stars\ncafé,thé,1\n".encode("latin-1")
    examples = read(
        tmp_path, "a.csv", content, text_column="A", pair_column="b", label_column="stars", encoding="latin-1"
    )
    assert (examples.texts, examples.labels.tolist()) == ([("café", "thé")], [1])
    assert read(tmp_path, "a.csv", "text,stars\nfine,5\n", no_labels=True).labels is None


def test_a_dataset_with_its_classes_in_another_order_matches_by_name():
    features = datasets.Features(
        text=datasets.Value("string"), label=datasets.ClassLabel(names=["positive", "negative"])
    )
    rows = datasets.Dataset.from_dict({"text": ["a", "b"], "label": [0, 1]}, features)
    assert examples_in(rows).labels.tolist() == [1, 0]


def test_frames_and_lists_are_data_too():
    frame = pandas.DataFrame({"text": ["a", "b"], "label": [1, 0]})
    assert examples_in(frame).labels.tolist() == [1, 0]
    assert examples_in(["a", "b"]).texts == ["a", "b"]
    assert examples_in([("a", "b")]).texts == [("a", "b")]


def test_a_model_whose_labels_are_numbers_matches_them_as_names():
    assert examples_in([{"text": "a", "label": 1}], ("1", "2", "3")).labels.tolist() == [0]


def test_rows_set_aside_keep_the_proportions_and_leave_no_twin_behind():
    examples = Examples([f"Row {n}" for n in range(100)] + ["row  7"], np.array([0] * 90 + [1] * 11)).distinct()
    held = examples.set_aside(20, seed=0)
    assert (len(examples), held.labels.sum()) == (100, 2)
    assert len(examples.distinct(excluding=[text.upper() for text in held.texts])) == 80


FRAME = pandas.DataFrame({"text": ['say "no",\nthen go', "null", "NA"], "label": [1, 0, 1]}, index=[7, 3, 5])


@pytest.mark.parametrize(
    ("name", "save"),
    [
        *((f"{orient}.json", {"orient": orient}) for orient in ("columns", "records", "split", "index")),
        ("a.jsonl", {"orient": "records", "lines": True}),
        ("a.csv", {"sep": ";", "encoding": "utf-8-sig", "lineterminator": "\r\n"}),
        ("a.tsv", {"sep": "\t"}),
        ("a.parquet", {}),
    ],
)
def test_whatever_pandas_writes_reads_back(tmp_path, name, save):
    writer = {"jsonl": "json", "tsv": "csv"}.get(suffix := name.split(".")[1], suffix)
    getattr(FRAME, f"to_{writer}")(tmp_path / name, **save)
    examples = examples_in(tmp_path / name)
    assert (examples.texts, examples.labels.tolist()) == (list(FRAME.text), list(FRAME.label))


def test_a_datasets_folder_gives_the_split_that_suits_and_keeps_its_class_names(tmp_path):
    features = datasets.Features(
        text=datasets.Value("string"), label=datasets.ClassLabel(names=["positive", "negative"])
    )
    splits = {name: datasets.Dataset.from_dict({"text": [name], "label": [0]}, features) for name in ("train", "test")}
    datasets.DatasetDict(splits).save_to_disk(tmp_path / "saved")
    splits["train"].to_parquet(tmp_path / "files/train.parquet")
    for data in (tmp_path / "saved", tmp_path / "files", tmp_path / "files/train.parquet"):
        assert (examples_in(data).texts, examples_in(data).labels.tolist()) == (["train"], [1])
    assert examples_in(f"{tmp_path / 'saved'}:test", split="validation").texts == ["test"]
    with pytest.raises(InputError, match=r"no split 'validation'.*train, test"):
        examples_in(tmp_path / "saved", split="validation")


def test_a_stream_past_the_limit_is_sampled_evenly(monkeypatch):
    monkeypatch.setattr(tables, "MOST_ROWS", 1000)
    numbers = np.array([number for number, _ in tables.bounded("big", ((n, ["text"]) for n in range(50_000)))])
    assert 400 < len(numbers) <= 1000
    assert numbers.mean() == pytest.approx(25_000, rel=0.1)
