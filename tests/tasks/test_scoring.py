"""How each task's files read, and its metric against the field's own scorer."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import seqeval.metrics
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from compress import InputError
from compress.data.examples import Columns, Examples
from compress.tasks import TASKS

TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
LABELS = {"token-classification": TAGS, "multi-label-classification": ["red", "dark blue", "green"]}


def task(name):
    return TASKS[name](SimpleNamespace(labels=LABELS.get(name, ["it"]), settings={"mask": "[MASK]", "prompts": {}}))


def read(name, folder, file, content, **columns):
    (folder / file).write_text(content)
    return task(name).read(folder / file, Columns(**columns))


@pytest.mark.parametrize(
    ("file", "content"),
    [
        (
            "eng.train",
            "-DOCSTART- -X- O O\n\nAda X X I-PER\nKing X X I-PER\nBo X X B-PER\n# X X O\n\nRome X X I-LOC\n",
        ),
        ("a.conll", "# id = 1\r\nAda\tB-PER\r\nKing\tI-PER\r\nBo\tB-PER\r\n#\tO\r\n\t\r\n\r\nRome\tB-LOC"),
        ("a.tsv", "token\ttag\nAda\tb-per\nKing\te-per\nBo\ts-per\n#\to\n\nRome\tS-LOC\n"),
        ("a.txt", "Ada B-PER\nKing I-PER\nBo B-PER\n# O\n\nRome B-LOC\n"),
        (
            "a.jsonl",
            '{"tokens": ["Ada", "King", "Bo", "#"], "ner_tags": [1, 2, 1, 0]}\n{"tokens": ["Rome"], "ner_tags": [3]}',
        ),
        ("a.csv", "tokens,tags\n\"['Ada', 'King', 'Bo', '#']\",\"[1, 2, 1, 0]\"\nRome,B-LOC\n"),
        ("b.csv", "Sentence #,Word,Tag\n1,Ada,B-PER\n,King,I-PER\n,Bo,B-PER\n,#,O\n2,Rome,B-LOC\n"),
        ("c.tsv", "sentence_id\twords\tlabels\n7\tAda\tB-PER\n7\tKing\tI-PER\n7\tBo\tB-PER\n7\t#\tO\n8\tRome\tB-LOC\n"),
        ("b.tsv", "text\tlabels\nAda King Bo #\tB-PER I-PER B-PER O\nRome\tB-LOC\n"),
    ],
)
def test_tagged_files(tmp_path, file, content):
    examples = read("token-classification", tmp_path, file, content)
    assert examples.texts == ["Ada King Bo #", "Rome"]
    assert examples.labels.tolist() == [(("PER", 0, 8), ("PER", 9, 11)), (("LOC", 0, 4),)]


@pytest.mark.parametrize(
    "content",
    [
        'text,labels\na,"red, Dark Blue"\nb,\nc,green\n',
        "text;tags\na;red|dark blue\nb;\nc;2\n",
        "text,labels\na,\"['red', 'dark blue']\"\nb,[]\nc,[2]\n",
        'text,labels\na,"[1.0, 1.0, 0.0]"\nb,[0 0 0]\nc,0 0 1\n',
        "Green,text,Red,Dark Blue\n0,a,1,TRUE\n0,b,,0\n1.0,c,0,0\n",
    ],
)
def test_several_labels(tmp_path, content):
    assert read("multi-label-classification", tmp_path, "a.csv", content).labels.tolist() == [
        [1, 1, 0],
        [0, 0, 0],
        [0, 0, 1],
    ]


SQUAD = {"version": "v2.0", "data": [{"title": "T", "paragraphs": [{"context": "Ada wrote. Bo read it.", "qas": [
    {"question": "Who read?", "answers": [{"text": "Bo", "answer_start": 11}]},
    {"question": "Who sang?", "answers": [], "is_impossible": True},
]}]}]}  # fmt: skip


def test_squad_gives_answers_or_ranked_sentences(tmp_path):
    assert read("question-answering", tmp_path, "a.json", json.dumps(SQUAD)).labels.tolist() == [("Bo",), ()]
    ranked = read("reranking", tmp_path, "a.json", json.dumps(SQUAD))
    assert ranked.texts[:2] == [("Who read?", "Ada wrote."), ("Who read?", "Bo read it.")]
    assert (ranked.labels.tolist(), ranked.units) == ([0, 1, 0, 0], [[0, 1], [2, 3]])
    assert len(ranked.distinct(excluding=[("who read?", "anything")])) == 2


def test_decimal_commas(tmp_path):
    assert read("regression", tmp_path, "a.csv", "text;score\na;3,800\nb;0,500\n").labels.tolist() == [3.8, 0.5]


@pytest.mark.parametrize(
    ("name", "file", "content", "message"),
    [
        ("regression", "a.csv", "text;score\na;1,250\nb;7\n", "line 2: '1,250' could be"),
        ("regression", "a.csv", "text,score\na,1\nb,high\n", "line 3: 'high' is not a number"),
        ("token-classification", "a.conll", "Ada B-PER\n\nX B-DRUG\n", "line 3: the model has no label 'B-DRUG'"),
        ("token-classification", "a.conll", "Ada B-PER\nKing\nBo O\n", "line 2: a word needs its tag"),
        ("token-classification", "a.jsonl", '{"tokens": ["a", "b"], "tags": [0]}', "line 1: 2 words, but 1 tags"),
        ("token-classification", "a.csv", "word,tag\na,O\nb,O\nc,O\n", "sentence_id"),
        ("regression", "a.jsonl", r'{"text": "cut \ud83d"}', "line 1: .* half of a character"),
        ("question-answering", "a.csv", "text\nalone\n", "two texts"),
        ("question-answering", "a.json", '{"data": [{"paragraphs": [{"qas": [{"question": "?"}]}]}]}', "'context'"),
        ("multi-label-classification", "a.csv", "text,labels\na,red;pink\n", "line 2: the model has no label 'pink'"),
        ("zero-shot-classification", "a.csv", "text,label\na,0\nb,1\n", "--labels"),
        ("embeddings", "a.csv", "text,label\na,1\n", "scored on pairs"),
        ("fill-mask", "a.csv", "text,label\na,1\n", "no classification head"),
    ],
)
def test_what_does_not_suit_the_task_names_its_cause(tmp_path, name, file, content, message):
    with pytest.raises(InputError, match=message):
        read(name, tmp_path, file, content)


@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.lists(st.tuples(st.sampled_from(TAGS), st.sampled_from(TAGS)), min_size=1), min_size=1))
@example([[("O", "O")], [("O", "O")]])
def test_entity_f1_is_seqevals(sentences):
    sentences = [*sentences, [("B-PER", "B-PER")]]
    right, found = ([[pair[side] for pair in sentence] for sentence in sentences] for side in (0, 1))
    examples = task("token-classification").read(
        [{"tokens": ["w"] * len(tags), "tags": tags} for tags in right], Columns()
    )
    outputs = {
        "words": np.array([len(tags) for tags in found]),
        "spans": np.array([(2 * at, 2 * at + 1) for tags in found for at in range(len(tags))]),
        "logits": np.eye(len(TAGS))[[TAGS.index(tag) for tags in found for tag in tags]],
    }
    for metric in ("entity-f1", "file-entity-f1"):
        score = task("token-classification").sheet(metric, outputs, examples).score
        assert score == pytest.approx(100 * seqeval.metrics.f1_score(right, found))


def test_the_other_metrics_are_those_of_scikit_learn_and_scipy():
    random = np.random.default_rng(0)
    scores, gains = random.normal(size=(40, 15)), random.integers(3, size=(40, 15))
    queries = Examples(
        [(str(row), "") for row in range(40) for _ in range(15)], gains.ravel().astype(float), grouped=True
    )
    ranked = {
        name: task("reranking").sheet(name, {"logits": scores.reshape(-1, 1)}, queries).score
        for name in task("reranking").metrics
    }
    assert ranked["ndcg"] == pytest.approx(100 * metrics.ndcg_score(gains, scores, k=10))
    assert ranked["map"] == pytest.approx(100 * metrics.label_ranking_average_precision_score(gains > 0, scores))
    assert ranked["spearman"] == pytest.approx(100 * stats.spearmanr(scores.ravel(), gains.ravel())[0])
    for average in ("micro", "macro"):
        sheet = task("multi-label-classification").sheet(
            f"{average}-f1", {"logits": scores}, Examples([""] * 40, gains > 1)
        )
        assert sheet.score == pytest.approx(100 * metrics.f1_score(gains > 1, scores > 0, average=average))


@pytest.mark.parametrize(
    ("found", "right", "f1"),
    [
        ("The Eiffel tower!", ("Paris", "eiffel Tower"), 100),
        ("in old Paris", ("Paris",), 50),
        ("東京都", ("東京",), 80),
        ("x", (), 0),
    ],
)
def test_answer_f1(found, right, f1):
    examples = Examples([("?", found)], np.fromiter([right], object))
    outputs = {"spans": np.array([[(0, 0), (0, len(found))]]), "logits": np.array([[0.0, 1.0]])}
    assert task("question-answering").sheet("answer-f1", outputs, examples).score == pytest.approx(f1)


def test_vectors_that_left_the_originals_space_are_noticed_though_their_own_score_holds():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(200, 1, 16)) + 0.3 * random.normal(size=(200, 2, 16))
    examples = Examples([(f"a{n}", f"b{n}") for n in range(200)], np.ones(200))
    original, turned = {"vectors": vectors}, {"vectors": vectors @ np.linalg.qr(random.normal(size=(16, 16))).Q}
    embeddings = task("embeddings")
    assert (
        embeddings.sheet("recall-at-1", turned, examples).score
        == embeddings.sheet("recall-at-1", original, examples).score
    )
    assert min(embeddings.other_drops("recall-at-1", original, turned, examples).values()) > 10
    assert embeddings.closeness(original, original, examples) == pytest.approx({"cosine": 1, "neighbour overlap": 1})
