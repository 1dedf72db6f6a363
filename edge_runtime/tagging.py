"""Token classification: the entities in a text, as whole words that are each tagged by their first token."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice, pairwise
from typing import Any, TypedDict

import numpy as np

from edge_runtime.model import Predictor, Settings, as_texts
from edge_runtime.text import Text, TextEncoder
from edge_runtime.windows import Document, WindowEncoder

OUTSIDE = "O"


class Entity(TypedDict):
    entity_group: str
    word: str
    start: int
    end: int
    score: float


class Tagger(Predictor):
    task = "token-classification"
    encoder: WindowEncoder

    @classmethod
    def encoder_for(cls, tokenizer_json: str, max_length: int, settings: Settings) -> TextEncoder:
        return WindowEncoder(tokenizer_json, max_length, overlap=max_length // 4)

    def __call__(self, text: str | Iterable[str]) -> Any:
        """Return a list of `Entity` for each text. Offsets count characters."""
        answers = [self._entities(*tagged) for tagged in self.tagged(as_texts(text, parts=[1]), "scores")]
        return answers[0] if isinstance(text, str) else answers

    def tagged(self, texts: Sequence[Text], name: str) -> Iterator[tuple[Document, np.ndarray]]:
        """Yield each text's `logits` or `scores`, as (tokens, labels)."""
        documents = [self.encoder.document(text) for text in texts]
        outputs = iter(self.output(name, [window for document in documents for window in document.windows]))
        for document in documents:
            # Where two windows overlap, each token takes the one in which it is further from the edge.
            middles = ((before.stop + after.start) // 2 for before, after in pairwise(document.covered))
            cuts = pairwise([0, *middles, len(document.offsets)])
            windows = zip(cuts, document.covered, islice(outputs, len(document.windows)))
            parts = [x[document.lead + a - held.start : document.lead + b - held.start] for (a, b), held, x in windows]
            yield document, np.concatenate(parts)

    @cached_property
    def by_spaces(self) -> bool:
        """Only WordPiece marks where a word goes on. With other tokenizers, transformers takes it to a space."""
        return not getattr(self.encoder.tokenizer.model, "continuing_subword_prefix", None)

    def _entities(self, document: Document, scores: np.ndarray) -> list[Entity]:
        firsts, spans = document.words(self.by_spaces)
        scores = scores[firsts]
        sureness = scores.max(1).tolist()
        entities = []
        for kind, first, stop in group([self.labels[index] for index in scores.argmax(1).tolist()]):
            start, end = spans[first][0], spans[stop - 1][1]
            score = sum(sureness[first:stop]) / (stop - first)
            entities.append(Entity(entity_group=kind, word=document.text[start:end], start=start, end=end, score=score))
        return entities


def split_tag(tag: str) -> tuple[str, str]:
    """Return the tag's place in its entity, such as B or I, and the entity's kind."""
    return (tag[0], tag[2:]) if tag[1:2] == "-" and tag[0] in "BIESLU" else ("I", tag)


def group(tags: Sequence[str]) -> list[tuple[str, int, int]]:
    """Return each entity's kind, first word, and the word after its last. IOB1, IOB2 and BIOES all read rightly."""
    entities: list[tuple[str, int, int]] = []
    open_kind = None
    for index, tag in enumerate(tags):
        if tag == OUTSIDE:
            open_kind = None
            continue
        place, kind = split_tag(tag)
        first = entities.pop()[1] if kind == open_kind and place in "IEL" else index
        entities.append((kind, first, index + 1))
        open_kind = kind if place in "BI" else None
    return entities
