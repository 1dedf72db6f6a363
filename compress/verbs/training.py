"""What `prune` and `distill` share: a job whose result is a checkpoint."""

from collections.abc import Callable

from compress.folders import Output
from compress.recipe import Recipe
from compress.results import Written
from compress.search.job import Job, working
from compress.sources import Source
from compress.verbs.arguments import Data
from compress.verbs.inputs import read_judging, read_training, without
from compress.verbs.languages import for_languages
from compress.verbs.outcome import Baseline

Plan = Callable[[Job, float], None]
"""Works on a job until the clock reads the given time."""

WRAPPING_UP_SECONDS = 8


def write_checkpoint(
    source: Source, data: Data, held: Data | None, recipe: Recipe, output: Output, plan: Plan, *identity: object
) -> Written:
    original, clock = source.checkpoint, source.clock
    judged = None if held is None else read_judging(held, recipe, original.interface)
    examples = without(read_training(data, recipe, original.interface), judged)
    teacher = for_languages(original, recipe, examples)
    with output.writing() as folder, working(output, teacher, examples, recipe, clock, clock.budget, *identity) as job:
        began = clock.spent
        baseline = Baseline.of(original.predictor(), examples, judged)
        plan(job, clock.budget - (clock.spent - began) - WRAPPING_UP_SECONDS)
        job.student.save(folder)
        return baseline.check(output, zipped=job.student.model.architecture.sparsity is not None)
