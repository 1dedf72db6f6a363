"""Tasks that write text: continuing a prompt, chatting, translating and summarising."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from tokenizers.decoders import DecodeStream

from edge_runtime import chat
from edge_runtime.cache import Cache, Decoder
from edge_runtime.controls import Controls
from edge_runtime.decoding import Request, decode
from edge_runtime.graph import Arrays
from edge_runtime.model import Predictor, Settings, as_texts
from edge_runtime.text import Text, TextEncoder, Tokens, similar_lengths

# Rows that are decoded together share each reading of the weights. These bound their cache.
MOST_ROWS, MOST_CACHED_TOKENS = 64, 16_384
# How a token is spelt can depend on those before it, as with the space that opens a word.
CONTEXT_TOKENS = 4
_BROKEN_CHARACTER = "\ufffd"

Prompt = str | chat.Conversation


class Generated(str):
    """The new text."""

    ids: list[int]
    """Its tokens, with the one that ended it."""
    truncated: bool
    """Whether the input was cut to fit the model."""
    finished: bool
    """Whether the model ended the text, and not a limit on its length."""


class Start(NamedTuple):
    """What the encoder reads, if there is one, and what the decoder has before it writes."""

    source: Tokens | None
    ids: list[int]
    truncated: bool = False


class PromptEncoder(TextEncoder):
    def __init__(self, tokenizer_json: str, max_length: int, prefix: str) -> None:
        super().__init__(tokenizer_json, max_length)
        self.prefix = prefix

    def encode(self, texts: Sequence[Text]) -> list[Tokens]:
        return super().encode([f"{self.prefix}{text}" for text in texts])


class Generator(Predictor):
    task = "text-generation"
    has_source: ClassVar[bool] = False
    graph: Decoder

    @classmethod
    def encoder_for(cls, tokenizer_json: str, max_length: int, settings: Settings) -> TextEncoder:
        if missing := {"start", "longest", "decoding"} - settings.keys():
            raise ValueError(f"its settings lack '{min(missing)}'")
        encoder = PromptEncoder(tokenizer_json, max_length, settings.get("prefix", ""))
        if not cls.has_source:
            encoder.tokenizer.no_truncation()
        return encoder

    def __call__(self, prompt: Prompt | Iterable[Prompt], **options: Any) -> Any:
        """Return a `Generated` for each text or conversation. `options` are the fields of `Controls`."""
        alone, controls = isinstance(prompt, str) or chat.is_conversation(prompt), self.controls(**options)
        prompts: list[Any] = [prompt] if alone or not isinstance(prompt, Iterable) else list(prompt)
        answers = self.write([self.start(item) for item in prompts], controls)
        return answers[0] if alone else answers

    def stream(self, prompt: Prompt, **options: Any) -> Iterator[str]:
        """Yield the new text in pieces of whole characters. A beam search knows its text only at the end."""
        controls = self.controls(**options)
        return self._pieces(self._fitted(self.start(prompt), controls), controls)

    def controls(self, **options: Any) -> Controls:
        return Controls.of(self.settings["decoding"], options, self.graph.shapes["logits"][2])

    def start(self, prompt: Prompt) -> Start:
        if isinstance(prompt, str) or not chat.is_conversation(prompt):
            (row,) = self.encoder.encode(as_texts([prompt], parts=[1]))
        else:
            encoding = self.encoder.tokenizer.encode(chat.render(prompt, self.settings), add_special_tokens=False)
            row = Tokens(encoding.ids, encoding.type_ids, bool(encoding.overflowing))
        if self.has_source:
            return Start(row, self.settings["start"], row.truncated)
        return Start(None, row.ids or self.settings["start"])

    def write(self, starts: Sequence[Start], controls: Controls) -> list[Generated]:
        starts = [self._fitted(start, controls) for start in starts]
        written: list[list[int]] = [[] for _ in starts]
        sizes = [len(s.ids) + len(s.source.ids if s.source else ()) + self._most_new(s, controls) for s in starts]
        for group in _groups(sizes, controls.num_beams):
            for index, token in self._decode({index: starts[index] for index in group}, controls):
                written[group[index]].append(token)
        return [self._answer(start, ids, controls) for start, ids in zip(starts, written)]

    def settled(self, start: Start) -> Start:
        """Return it with every token that the decoder is going to be given."""
        return start

    def logits_along(self, start: Start, ids: list[int]) -> Iterator[np.ndarray]:
        """Yield the exact logits that each of these tokens would be chosen from, as (some tokens, vocabulary).

        Past the model's length, reading starts afresh from the last token.
        """
        longest, memory = self.settings["longest"], self.graph.remember([start.source] if start.source else [])
        context = self._prompts([start.ids], memory)[0][-max(longest - len(ids), longest // 2) :]
        while ids:
            part, ids = ids[: longest - len(context)], ids[longest - len(context) :]
            yield from Cache(self.graph, [context + part[:-1]], memory, exact=True).read(0, len(part))
            context = part[-1:]

    def _prompts(self, prompts: Sequence[list[int]], memory: Arrays) -> Sequence[list[int]]:
        """Fill in whatever of the prompts depends on their sources."""
        return prompts

    def _fitted(self, start: Start, controls: Controls) -> Start:
        """A prompt that fills the model keeps its end, and leaves room for the new text."""
        longest = self.settings["longest"]
        if len(start.ids) < longest:
            return start
        return Start(start.source, start.ids[-max(longest - controls.most_new(longest), longest // 2) :], True)

    def _most_new(self, start: Start, controls: Controls) -> int:
        return min(controls.most_new(len(start.ids)), self.settings["longest"] - len(start.ids))

    def _decode(self, starts: dict[int, Start], controls: Controls) -> Iterator[tuple[int, int]]:
        memory = self.graph.remember([start.source for start in starts.values() if start.source])
        seed, requests = controls.seed, []
        for (index, start), prompt in zip(starts.items(), self._prompts([x.ids for x in starts.values()], memory)):
            random = np.random.default_rng(None if seed is None else [seed, index]) if controls.do_sample else None
            requests.append(Request(prompt, self._most_new(start, controls), random))
        cache = Cache(self.graph, [request.prompt for request in requests], memory, exact=controls.do_sample)
        return decode(cache, requests, controls, partial(self._ends, controls))

    def _ends(self, controls: Controls, ids: np.ndarray) -> bool:
        if int(ids[-1]) in controls.eos_token_id:
            return True
        recent = (ids[-len(stop.encode()) - 1 :].tolist() for stop in controls.stop_strings)
        return any(stop in self.encoder.tokenizer.decode(x, False) for stop, x in zip(controls.stop_strings, recent))

    def _context(self, start: Start) -> list[int]:
        context = [] if self.has_source else start.ids[-CONTEXT_TOKENS:]
        while context and self.encoder.tokenizer.decode(context).startswith(_BROKEN_CHARACTER):
            context = context[1:]
        return context

    def _answer(self, start: Start, ids: list[int], controls: Controls) -> Generated:
        spell, context = self.encoder.tokenizer.decode, self._context(start)
        answer = Generated(spell(context + ids)[len(spell(context)) :])
        forced = bool(controls.forced_eos_token_id) and len(ids) == self._most_new(start, controls)
        answer.ids, answer.truncated = ids, start.truncated
        answer.finished = bool(ids) and not forced and self._ends(controls, np.array(ids))
        return answer

    def _pieces(self, start: Start, controls: Controls) -> Iterator[str]:
        stream, ids, given = DecodeStream(self._context(start), skip_special_tokens=True), [], 0
        for _, token in self._decode({0: start}, controls):
            ids.append(token)
            if piece := stream.step(self.encoder.tokenizer, token):
                given += len(piece)
                yield piece
        if rest := self._answer(start, ids, controls)[given:]:
            yield rest


class TextToText(Generator):
    task = "text2text-generation"
    has_source = True


class Translator(TextToText):
    task = "translation"


class Summarizer(TextToText):
    task = "summarization"


def _groups(sizes: Sequence[int], beams: int) -> Iterator[list[int]]:
    most = max(MOST_ROWS // beams, 1)
    for group in similar_lengths(sizes, MOST_CACHED_TOKENS // beams):
        yield from (group[start : start + most] for start in range(0, len(group), most))
