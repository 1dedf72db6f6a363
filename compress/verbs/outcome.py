"""Nothing is written as a success until it has been loaded, run and compared with its source."""

from dataclasses import dataclass

from compress.data.examples import Examples
from compress.data.samples import own_sentences
from compress.errors import CompressError
from compress.folders import Output
from compress.measure.comparison import Reference
from compress.measure.description import describe
from compress.measure.footprint import download_bytes
from compress.results import Written
from compress.sources import Source
from edge_runtime import TextClassifier

MOST_EVAL_ROWS = 2000
COMPARED_TOKENS = 6000
FEWEST_COMPARED_ROWS = 16


@dataclass(frozen=True)
class Baseline:
    """The source's answers, taken before a verb starts, so that the time they take is known."""

    examples: Examples
    reference: Reference
    description: str

    @classmethod
    def of(cls, model: TextClassifier, data: Examples | None, held: Examples | None = None) -> "Baseline":
        if held is not None:
            examples = held.set_aside(min(len(held), MOST_EVAL_ROWS), seed=0)
            description = f"{len(examples):,} rows of --eval"
        elif data is not None:
            examples = data.sample(1024, seed=1)
            tokens = sum(len(row.ids) for row in model.encoder.encode(examples.texts))
            examples = examples.sample(max(len(examples) * COMPARED_TOKENS // tokens, FEWEST_COMPARED_ROWS))
            description = f"{len(examples):,} rows of --data (for unseen text, give --eval)"
        else:
            examples = own_sentences()
            description = f"{len(examples)} built-in sentences"
        logits = model.output("logits", model.encoder.encode(examples.texts))
        return cls(examples, Reference(logits, examples.labels, model.labels), description)

    def check(self, output: Output, zipped: bool = True) -> Written:
        source = Source(output.staged)
        model = source.predictor()
        comparison = self.reference.compare(model.output("logits", model.encoder.encode(self.examples.texts)))
        if not comparison.finite:
            raise CompressError(f"The result gives NaN, so {output.shown} was not written.")
        return Written(
            path=output.shown,
            model=describe(source),
            comparison=comparison,
            compared_on=self.description,
            download_mb=download_bytes(output.staged) / 1e6 if zipped else None,
        )
