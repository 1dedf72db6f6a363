import csv
import io

import datasets
import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from compress import InputError
from compress.data.examples import Columns, Examples
from compress.tasks import classification

LABELS = ("NEGATIVE", "POSITIVE")


def read(folder, name, content, **columns):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return classification.read(folder / name, Columns(**columns), LABELS)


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
        ("a.xlsx", "PK", "not a .csv"),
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
    assert classification.read(rows, Columns(), LABELS).labels.tolist() == [1, 0]


def test_frames_and_lists_are_data_too():
    frame = pandas.DataFrame({"text": ["a", "b"], "label": [1, 0]})
    assert classification.read(frame, Columns(), LABELS).labels.tolist() == [1, 0]
    assert classification.read(["a", "b"], Columns(), LABELS).texts == ["a", "b"]
    assert classification.read([("a", "b")], Columns(), LABELS).texts == [("a", "b")]


def test_a_model_whose_labels_are_numbers_matches_them_as_names():
    assert classification.read([{"text": "a", "label": 1}], Columns(), ("1", "2", "3")).labels.tolist() == [0]


def test_rows_set_aside_keep_the_proportions_and_leave_no_twin_behind():
    examples = Examples([f"Row {n}" for n in range(100)] + ["row  7"], np.array([0] * 90 + [1] * 11)).distinct()
    held = examples.set_aside(20, seed=0)
    assert (len(examples), held.labels.sum()) == (100, 2)
    assert len(examples.distinct(excluding=[text.upper() for text in held.texts])) == 80
