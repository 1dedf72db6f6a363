"""Nothing is written as a success until it has been loaded, run and compared with its source."""

from dataclasses import dataclass

from compress.data.examples import Examples
from compress.errors import CompressError
from compress.folders import Output
from compress.measure.comparison import Reference
from compress.measure.description import describe
from compress.measure.footprint import download_bytes
from compress.results import Written
from compress.sources import Source
from compress.tasks import task_of
from edge_runtime import Predictor

MOST_EVAL_ROWS = 2000
COMPARED_TOKENS = 6000
FEWEST_COMPARED_ROWS = 16


@dataclass(frozen=True)
class Baseline:
    """The source's answers, taken before a verb starts, so that the time they take is known."""

    reference: Reference
    description: str

    @classmethod
    def of(cls, model: Predictor, data: Examples | None, held: Examples | None = None) -> Baseline:
        task = task_of(model)
        if held is not None:
            examples = held.set_aside(MOST_EVAL_ROWS * len(held.units) // len(held), seed=0)
            description = f"{len(examples):,} rows of --eval"
        elif data is not None and task.reads_files:
            examples = data.set_aside(FEWEST_COMPARED_ROWS * 2, seed=1)
            description = f"{len(examples):,} of the example inputs (for unseen ones, give --eval)"
        elif data is not None:
            sample = data.set_aside(256, seed=1)
            tokens = sum(len(row.ids) for row in model.encoder.encode(task.inputs(sample)))
            examples = data.set_aside(max(len(sample.units) * COMPARED_TOKENS // tokens, FEWEST_COMPARED_ROWS), seed=1)
            description = f"{len(examples):,} rows of --data (for unseen text, give --eval)"
        else:
            examples = task.own_examples()
            description = f"{len(examples)} built-in {'inputs' if task.reads_files else 'sentences'}"
        return cls(Reference.of(model, examples), description)

    def check(self, output: Output, zipped: bool = True) -> Written:
        source = Source(output.staged, task=self.reference.task.name)
        comparison = self.reference.compare_model(source.predictor())
        if not comparison.finite:
            raise CompressError(f"The result gives NaN, so {output.shown} was not written.")
        return Written(
            path=output.shown,
            model=describe(source),
            comparison=comparison,
            compared_on=self.description,
            download_mb=download_bytes(output.staged) / 1e6 if zipped else None,
        )
