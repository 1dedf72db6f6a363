"""The runtime's answers, against those of transformers' pipelines and of sentence-transformers."""

import numpy as np
import pytest
import torch
import toys
import transformers
from hypothesis import given
from hypothesis import strategies as st
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from compress.importers.conversion import convert
from compress.sources import Source

TEXTS = [row["text"] + " Zoë's café, no. 12." * (index % 2) for index, row in enumerate(toys.rows(12, 7))]


def both(task, pipeline, **changes):
    source = toys.random_model(**toys.HEADS[task] | changes)
    ours = convert(source, toys.tokenizer(), task, task).predictor()
    return ours, pipeline and transformers.pipeline(pipeline, source, tokenizer=toys.tokenizer())


@pytest.mark.parametrize("task", ["multi-label-classification", "regression", "reranking"])
def test_scores(task):
    ours, theirs = both(task, "text-classification")
    for text in TEXTS:
        assert ours(text, top_k=3) == [pytest.approx(answer, abs=1e-5) for answer in theirs(text, top_k=3)]


def test_a_threshold_gives_every_label_above_it():
    ours, _ = both("multi-label-classification", None)
    first, second, third = ours(TEXTS[0], top_k=3)
    assert ours(TEXTS[0], threshold=third["score"]) == [first, second]


@pytest.mark.parametrize("multi_label", [False, True])
def test_zero_shot(multi_label):
    labels = ["good1", "bad2", "word3"]
    ours, theirs = both("zero-shot-classification", "zero-shot-classification", label2id={"entailment": 2})
    for text in TEXTS:
        found, expected = (
            ours(text, labels=labels, multi_label=multi_label, top_k=3),
            theirs(text, labels, multi_label=multi_label),
        )
        assert [answer["label"] for answer in found] == expected["labels"]
        assert [answer["score"] for answer in found] == pytest.approx(expected["scores"], abs=1e-5)
    with pytest.raises(ValueError, match="list of labels"):
        ours("no labels")


def test_entities():
    ours, theirs = both("token-classification", "token-classification")
    for text, found in zip(TEXTS, ours(TEXTS)):
        expected = [x | {"word": text[x["start"] : x["end"]]} for x in theirs(text, aggregation_strategy="first")]
        assert found == [pytest.approx(entity, abs=1e-5) for entity in expected]
    assert ours("") == []


def test_masks():
    ours, theirs = both("fill-mask", "fill-mask")
    assert ours("good1 [MASK] word2") == [pytest.approx(x, abs=1e-5) for x in theirs("good1 [MASK] word2")]
    for found, expected in zip(ours("[MASK] a [MASK]"), theirs("[MASK] a [MASK]"), strict=True):
        assert found == [pytest.approx(x, abs=1e-5) for x in expected]
    assert ours("word1 " * 2000 + "[MASK]", top_k=1)[0]["truncated"]
    with pytest.raises(ValueError, match=r"no \[MASK\]"):
        ours("nothing to fill")


class Marker:
    """A graph that is sure of one token, wherever that stands, so that windows can be checked exactly."""

    def __init__(self, token, outputs):
        self.token, self.outputs = toys.VOCABULARY.index(token), np.array(outputs, np.float32)

    def run(self, inputs):
        logits = (inputs["input_ids"] == self.token)[:, :, None] * self.outputs
        logits[:, 0] = 5
        return {"logits": logits, "scores": logits}


@pytest.fixture(scope="module")
def short_sighted():
    tagger, answerer = (
        both(task, None, max_position_embeddings=32)[0] for task in ("token-classification", "question-answering")
    )
    tagger.graph, answerer.graph = Marker("good1", [0, 1, 0, 0, 0]), Marker("good1", [20, 20])
    return tagger, answerer


@given(st.integers(0, 150), st.integers(0, 150), st.integers(1, 60))
def test_windows_find_a_word_anywhere_in_a_long_text(short_sighted, before, after, question_words):
    tagger, answerer = short_sighted
    text, start = "👍 word1 " * before + "good1" + " word2" * after, 8 * before
    assert [(x["word"], x["start"]) for x in tagger(text)] == [("good1", start)]
    found = answerer("bad1 " * question_words, text)
    assert (found["answer"], found["start"], found["end"]) == ("good1", start, start + 5)


def test_a_question_may_have_no_answer(short_sighted):
    _, answerer = short_sighted
    assert answerer("bad1", "word1 word2")["answer"] != ""
    assert answerer("bad1", "word1 word2", handle_impossible_answer=True)["answer"] == ""
    assert answerer("bad1", "")["answer"] == ""


def test_an_answer_is_the_likeliest_span():
    source = toys.random_model(head="QuestionAnswering")
    ours, tokenizer = convert(source, toys.tokenizer(), "answering").predictor(), toys.tokenizer()
    words = toys.PLAIN[:30]
    outputs = source(**tokenizer("good1", " ".join(words), return_tensors="pt"))
    start, end = (torch.cat([x[0, :1], x[0, 3:-1]]).softmax(0)[1:] for x in (outputs.start_logits, outputs.end_logits))
    score, first, last = max(((start[a] * end[b]).item(), a, b) for a in range(30) for b in range(a, min(a + 15, 30)))
    found = ours("good1", " ".join(words))
    assert (found["answer"], found["score"]) == (" ".join(words[first : last + 1]), pytest.approx(score, abs=1e-6))


@pytest.mark.parametrize("pooling", ["cls", "mean", "max", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"])
def test_embeddings(pooling, tmp_path):
    body = modules.Transformer(str(toys.save(toys.random_model(head=""), tmp_path)), max_seq_length=12)
    last = [modules.Dense(64, 24), modules.Normalize()] if len(pooling) % 2 else []
    prompts = {"query": "good1: ", "document": "bad1: "}
    theirs = SentenceTransformer(
        modules=[body, modules.Pooling(64, pooling), *last], prompts=prompts, default_prompt_name="document"
    )
    ours = Source(theirs).predictor()
    np.testing.assert_allclose(ours(TEXTS), theirs.encode(TEXTS), atol=2e-5)
    np.testing.assert_allclose(
        ours("word1", prompt_name="query"), theirs.encode("word1", prompt_name="query"), atol=2e-5
    )
    assert (ours.is_truncated("word1 " * 20), ours.is_truncated("word1")) == (True, False)


def test_a_cross_encoder_keeps_its_own_activation(tmp_path):
    folder = toys.save(toys.random_model(**toys.HEADS["reranking"]), tmp_path)
    theirs = CrossEncoder(str(folder), activation_fn=torch.nn.Identity())
    found, expected = Source(theirs).predictor().rank("good1", TEXTS, top_k=4), theirs.rank("good1", TEXTS, top_k=4)
    assert found == [
        pytest.approx({"index": x["corpus_id"], "score": x["score"], "label": "relevance"}, abs=1e-5) for x in expected
    ]
