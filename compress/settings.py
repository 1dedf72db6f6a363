"""Typed settings for every stage. They are shared by the Python functions, the command line and recipes."""

import difflib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    model_validator,
)

from compress.choices import Calibration, Method, Pattern, Precision, Target
from compress.errors import InputError

Fraction = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]


def _split_at_commas(given: Any) -> Any:
    return [part.strip() for part in given.split(",") if part.strip()] if isinstance(given, str) else given


Names = Annotated[tuple[str, ...], BeforeValidator(_split_at_commas, str | tuple[str, ...]), Field(min_length=1)]
"""A list, or one string with commas."""


class Strict(BaseModel):
    """Frozen, finite, and with no unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _name_the_nearest_key(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, list(cls.model_fields)))
        return given


class Sparsity(Strict):
    fraction: Annotated[float, Field(gt=0, lt=1)]
    """The share of each block's weights that is zero."""
    pattern: Pattern = "unstructured"

    @model_validator(mode="after")
    def _fits_the_pattern(self) -> Self:
        if self.pattern == "2:4" and self.fraction > 0.5:
            raise ValueError("the 2:4 pattern zeroes at most half of the weights")
        return self


class Prune(Strict):
    """Remove parts of the model and refit the rest, without training."""

    stage: Literal["prune"] = "prune"
    speedup: Annotated[float, Field(ge=1)] | None = None
    """How many times faster than the original's INT8 the result should be, by the latency table."""
    heads: Fraction | None = None
    """The fraction of the original's attention heads to remove."""
    ffn: Fraction | None = None
    """The fraction of the original's feed-forward neurons to remove."""
    hidden: PositiveInt | None = None
    """The hidden width to keep."""
    head_size: PositiveInt | None = None
    """The size of attention head to keep. If left out, a speed-up halves heads of 64 or more where that loses less."""
    merge: Annotated[float, Field(ge=0, lt=1)] | None = None
    """The fraction of an image's tokens that are merged into others on the way to the last layer."""
    sparsity: Sparsity | None = None
    afresh: bool = False
    """Prune the original, and not what the stages before this one made."""
    tokens: PositiveInt = 30_000
    """How many tokens to measure importance on. An encoder keeps a fifth of them to try its cuts on."""

    @model_validator(mode="after")
    def _has_an_aim(self) -> Self:
        aims = (self.speedup, self.heads, self.ffn, self.hidden, self.head_size, self.merge, self.sparsity)
        if all(aim is None for aim in aims):
            raise ValueError("say what to prune: give speedup, heads, ffn, hidden, head_size, merge or sparsity")
        return self


class Shape(Strict):
    """A student's sizes. Those left out are the teacher's."""

    layers: PositiveInt | None = None
    hidden: PositiveInt | None = None
    heads: PositiveInt | None = None
    ffn: PositiveInt | None = None


class Student(Strict):
    """Replace the model with a student, which later stages train."""

    stage: Literal["student"] = "student"
    shape: Shape | None = None
    """Start from the teacher's weights, cut to these sizes."""
    model: str | None = None
    """Start from this pretrained model or checkpoint."""

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        if (self.shape is None) == (self.model is None):
            raise ValueError("a student is either a shape or a model")
        return self


class Training(Strict):
    temperature: Annotated[float, Field(gt=0)] = 2.0
    logit_weight: Weight = 1.0
    """Weight of the loss on the teacher's softened probabilities."""
    hidden_weight: Weight = 8.0
    """Weight of the loss on the teacher's hidden states."""
    attention_weight: Weight = 0.0
    """Weight of the loss on the teacher's attention patterns."""
    label_weight: Weight = 0.0
    """Weight of the loss on the data's own labels."""
    learning_rate: Annotated[float, Field(gt=0)] | None = None
    """If left out, 2e-4 for an original of width 768, more for a narrower one, and less for little damage."""
    batch_tokens: Annotated[int, Field(ge=16)] = 2048
    """Tokens in one optimizer step, over all processes."""
    accumulate: PositiveInt = 1
    """Split each process's share of a step into this many passes, to save memory."""
    precision: Precision = "auto"
    """`auto` is bfloat16 where the hardware has it."""

    @model_validator(mode="after")
    def _has_a_loss(self) -> Self:
        if not (self.logit_weight or self.label_weight):
            raise ValueError("logit_weight or label_weight must be above zero, or the head learns nothing")
        return self


class Distill(Strict):
    """Train the model to answer as the original does."""

    stage: Literal["distill"] = "distill"
    steps: PositiveInt
    lessons: NonNegativeInt | None = None
    """How many new batches the teacher answers first. If left out, a third as many as the steps."""


class Quantize(Strict):
    """Turn the model into a bundle of lower precision."""

    stage: Literal["quantize"] = "quantize"
    method: Method = "dynamic"
    target: Target = "cpu"
    """`cuda` gives FP16."""
    calibration: Calibration = "minmax"
    """How static and qat choose each activation's range."""
    rows: PositiveInt = 128
    """How many rows to calibrate on."""
    smoothing: Fraction = 0.7
    """How much of an outlier channel's scale moves into the weights."""
    float_above: Annotated[float, Field(ge=1)] = 1
    """How many times further than usual the outputs may stray before any layer is left in float."""
    word_bits: Literal[4, 8] = 8
    """Four halve an encoder's word table, unless the outputs would then stray far."""
    steps: PositiveInt = 60
    """Training steps, for qat."""
    learning_rate: Annotated[float, Field(gt=0)] = 1e-5
    """For qat, which starts from a model that is almost right."""

    @property
    def is_fused(self) -> bool:
        """Static INT8 is for any engine that reads QDQ, so its graph has standard operators only."""
        return self.is_dynamic or self.method == "mixed"

    @property
    def is_dynamic(self) -> bool:
        return self.method in ("dynamic", "int4")

    @model_validator(mode="after")
    def _suits_the_target(self) -> Self:
        if self.target == "cuda" and self.method != "dynamic":
            raise ValueError(f"the cuda target is FP16, so leave out the method '{self.method}'")
        return self


Stage = Annotated[Student | Prune | Distill | Quantize, Field(discriminator="stage")]


def unknown(kind: str, given: Any, choices: list[str], guess: bool = True) -> str:
    nearest = difflib.get_close_matches(str(given), choices, n=1) if guess else []
    advice = f"Did you mean '{nearest[0]}'?" if nearest else f"The choices are {', '.join(choices)}."
    return f"unknown {kind} '{given}'. {advice}"


@contextmanager
def checking(what: str) -> Iterator[None]:
    """Turn Pydantic's report into one sentence about `what`."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        reason = first["msg"].removeprefix("Value error, ")
        if first["type"] == "union_tag_invalid":
            reason = unknown("stage", first["ctx"]["tag"], re.findall(r"\w+", first["ctx"]["expected_tags"]))
        ending = "" if reason.endswith((".", "?")) else "."
        raise InputError(f"{what}: {place + ': ' if place else ''}{reason}{ending}") from None


def parse_student(spec: str) -> Student:
    """Read `layers=4,hidden=312`, or a model's name."""
    if not re.fullmatch(r"\s*\w+\s*=[^,/]*(,\s*\w+\s*=[^,/]*)*", spec):
        return Student(model=spec)
    with checking(f"The student '{spec}'"):
        return Student(shape=Shape.model_validate(dict(re.findall(r"(\w+)\s*=\s*([^,]*)", spec))))


def parse_duration(duration: str | float) -> float:
    """Return the seconds in `90s`, `15m` or `1h30m`. From Python, a number is seconds."""
    if isinstance(duration, str):
        match = re.fullmatch(r"(?:([\d.]+)h)?(?:([\d.]+)m(?:in)?)?(?:([\d.]+)s)?", duration.replace(" ", "").lower())
        parts = [part or "0" for part in match.groups()] if match else []
        valid = all(re.fullmatch(r"\d+(\.\d+)?", part) for part in parts)
        seconds = sum(float(part) * unit for part, unit in zip(parts, (3600, 60, 1))) if valid else 0.0
    else:
        seconds = duration
    if not 0 < seconds < float("inf"):
        raise InputError(f"The budget '{duration}' is not a length of time. Write it like 90s, 15m or 1h30m.")
    return seconds
