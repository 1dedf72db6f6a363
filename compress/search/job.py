"""A job applies stages to a model, and holds what they share: the teacher, its lessons and the latency table."""

import math
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np

from compress.choices import Method
from compress.data.examples import Examples
from compress.devices.connection import Here
from compress.distillation import students, team
from compress.distillation.augmentation import Augmenter, Varied, batch_of, in_batches
from compress.distillation.choosing import Chooser
from compress.distillation.lessons import REUSE, SAMPLE_BATCH_TOKENS, Lesson, Lessons
from compress.distillation.media import ImageAugmenter, SoundAugmenter
from compress.distillation.stage import Stop, distill
from compress.distillation.writing import TextPrompts, WritingAugmenter
from compress.errors import InputError
from compress.exporting.bundles import Exported
from compress.exporting.tracing import to_onnx
from compress.folders import Output
from compress.hardware import products_per_second
from compress.model.building import block_weights, count_parameters
from compress.model.checkpoint import Checkpoint, load_checkpoint
from compress.model.recording import Batch
from compress.model.transformer import Transformer
from compress.progress import Clock, log
from compress.pruning.heads import check_head_size
from compress.pruning.latency import time_blocks
from compress.pruning.latency_table import LatencyTable
from compress.pruning.stage import prune
from compress.pruning.width import check_width
from compress.quantization.stage import Quantized, quantize
from compress.recipe import Recipe
from compress.search.goal import best
from compress.search.state import Record, State, fingerprint, saved_state
from compress.settings import Distill, Prune, Quantize, Student
from compress.sources import Source
from compress.tasks import task_of
from edge_runtime import Predictor
from edge_runtime.text import Text

# Of a stage of training.
TEACHER_SHARE = 0.35
# A cache too small to be worth reusing costs more accuracy than it saves time.
FEWEST_LESSONS = 32
CALIBRATION_TOKENS, CALIBRATION_ROWS = 6000, (32, 128)
# Pruning moves the outputs far more than rounding does, and a float layer would give back the time that it won.
PRUNED_FLOAT_ABOVE = 2.5


class Job:
    def __init__(
        self, teacher: Checkpoint, examples: Examples, recipe: Recipe, folder: Path, state: State, clock: Clock
    ) -> None:
        self.teacher, self.examples, self.recipe = teacher, examples, recipe
        self.folder, self.state, self.clock = folder, state, clock
        self.student = self.checkpoint_after(len(state.history))
        self.task, self.typical = task_of(teacher.interface), examples
        """Rows like those that the model will meet in use."""
        self.quantization = Quantize(target=recipe.target)
        """How the result is going to be quantized, which sets what its blocks cost."""
        self._stage_began = clock.spent

    def checkpoint_after(self, stages: int) -> Checkpoint:
        return load_checkpoint(self.folder / f"checkpoint-{stages}") if stages else self.teacher

    def bundle(self, stages: int) -> Path:
        return self.folder / f"bundle-{stages}"

    def save(self) -> None:
        self.state.spent = self.clock.spent
        self.state.save(self.folder)

    def rewind(self, stages: int) -> None:
        """Go back to the candidate that this many stages made."""
        state = self.state
        state.abandoned += [c.model_copy(update={"abandoned": True}) for c in state.candidates if c.stages > stages]
        state.candidates = [candidate for candidate in state.candidates if candidate.stages <= stages]
        for stage in range(stages, len(state.history)):
            shutil.rmtree(self.folder / "lessons" / str(stage), ignore_errors=True)
        del state.history[stages:]
        self.student = self.checkpoint_after(stages)
        self.save()

    @cached_property
    def augmenter(self) -> Varied:
        given, interface = (self.teacher, self.examples.with_unlabelled()), self.teacher.interface
        if interface.writes:
            of_files = ImageAugmenter if "image" in interface.settings else SoundAugmenter
            prompts = of_files(*given) if interface.reads_files else TextPrompts(*given)
            return WritingAugmenter(prompts, self._writer)
        return ImageAugmenter(*given) if interface.reads_files else Augmenter(*given)

    @cached_property
    def exported_teacher(self) -> Exported:
        return to_onnx(self.teacher)

    @cached_property
    def quantized_teacher(self) -> Quantized:
        return quantize(self.exported_teacher, self.examples, self.quantizing("dynamic"))

    def quantizing(self, method: Method) -> Quantize:
        """Every candidate is calibrated anew, so long rows are fewer."""
        rows = round(CALIBRATION_TOKENS / self.mean_length(self.examples))
        return Quantize(method=method, target=self.recipe.target, rows=int(np.clip(rows, *CALIBRATION_ROWS)))

    def quantizing_pruned(self) -> Quantize:
        writes = self.teacher.interface.writes
        settings = self.quantizing("dynamic" if writes else "mixed")
        return settings.model_copy(update={"float_above": PRUNED_FLOAT_ABOVE, "word_bits": 8 if writes else 4})

    def mean_length(self, examples: Examples) -> float:
        rows = self.teacher.interface.encoder.encode(self.task.inputs(examples.sample(256)))
        return float(np.mean([len(row.ids) for row in rows]))

    def _writer(self) -> Predictor:
        return self.quantized_teacher[0].predictor()

    @property
    def latency_table(self) -> LatencyTable:
        if self.state.latency_table is None:
            self.clock.say("Timing this machine's INT8 kernels")
            texts = self.task.inputs(self.typical.sample(512))
            self.state.latency_table = time_blocks(self.teacher, texts, self.quantization, Here())
        return self.state.latency_table

    @cached_property
    def teacher_tokens_per_second(self) -> float:
        """By arithmetic alone. It says how much training a budget buys for this model on this machine."""
        speed = products_per_second(self.recipe.training.precision, team.device())
        return speed / max(block_weights(self.teacher.model), 1)

    def start_student(self, settings: Student) -> None:
        self._begin("Making the student")
        if settings.shape is None:
            source = Source(settings.model, clock=self.clock)
            student = students.open_student(source, self.teacher, self._some_inputs, self.recipe.seed)
        else:
            sample = self.sample(Prune.model_fields["tokens"].default)
            student = self.student.with_model(students.cut_to_shape(self.student.model, settings.shape, sample))
        self._finish(settings, student)

    def check_aim(self, aim: Prune) -> None:
        original = self.teacher.model.architecture
        check_width(original, aim.hidden)
        check_head_size(original, aim.head_size)
        if aim.speedup is not None:
            limit = self.latency_table.model_ms(original) / self.latency_table.fixed_ms
            if aim.speedup > limit:
                raise InputError(
                    f"A speed-up of {aim.speedup:g} is out of reach. With no block left it is {limit:.1f}."
                )

    def prune(self, settings: Prune) -> None:
        original, table = self.teacher.model.architecture, self.latency_table if settings.speedup else None
        aims = settings.model_dump(exclude={"stage", "tokens", "sparsity", "afresh"}, exclude_none=True)
        aims |= {"sparsity": settings.sparsity.fraction} if settings.sparsity else {}
        self._begin("Pruning: " + ", ".join(f"{aim} {value:.3g}" for aim, value in aims.items()))
        self.student = self.teacher if settings.afresh else self.student
        model = prune(self.student.model, self.sample(settings.tokens), settings, original, table, self._reference())
        self._finish(settings, self.student.with_model(model))

    def _reference(self) -> Transformer:
        """Until the student is trained or narrowed, its states are meant to be the teacher's."""
        is_only_pruned = all(isinstance(record.stage, Prune) for record in self.state.history)
        is_as_wide = self.student.model.architecture.hidden == self.teacher.model.architecture.hidden
        return (self.teacher if is_only_pruned and is_as_wide else self.student).model

    def distill(self, steps: float = math.inf, until: float = math.inf, lessons: int | None = None) -> None:
        """Train for so many steps, or until the clock reads `until`."""
        self._begin(None)
        model, taken = self.train(self.student.model, Stop(steps, until), self.recipe.training.learning_rate, lessons)
        self._finish(Distill(steps=taken, lessons=self.state.lessons), self.student.with_model(model))

    def train(
        self, model: Transformer, stop: Stop, learning_rate: float | None, lessons: int | None = None
    ) -> tuple[Transformer, int]:
        earlier = [getattr(record.stage, "lessons", 0) for record in self.state.history]
        if self.state.lessons is None:
            self.state.lessons = self._prepare_lessons(stop, lessons, fewest=0 if any(earlier) else 1)
            self.save()
        course, translate = self._lessons.course([*earlier, self.state.lessons]), self._translation()
        settings = self.recipe.training.model_copy(update={"learning_rate": learning_rate})
        progress_file = self.folder / f"training-{len(earlier)}.safetensors"
        return distill(model, lambda n: translate(course(n)), settings, stop, self.clock, progress_file, self.save)

    def _prepare_lessons(self, stop: Stop, wanted: float | None, fewest: int) -> int:
        """Have the teacher answer enough for the steps, or as much as its share of the time allows."""
        wanted = max(stop.steps / REUSE, min(stop.steps, FEWEST_LESSONS)) if wanted is None else wanted
        until = self.clock.spent + TEACHER_SHARE * (stop.seconds - self.clock.spent)

        def enough(done: int) -> bool:
            return done >= fewest and (done >= wanted or self.clock.spent >= until)

        self.clock.say("The teacher is answering augmented text")
        chooser = Chooser(self.student.model, self.teacher.model, self._translation())
        return self._lessons.prepare(len(self.state.history), chooser, self.clock, enough)

    @cached_property
    def _lessons(self) -> Lessons:
        return Lessons(self.folder / "lessons", self.teacher, self.augmenter, self.recipe.training, self.recipe.seed)

    @property
    def _some_inputs(self) -> list[Text]:
        return self.task.inputs(self.examples.sample(256))

    def _translation(self) -> Callable[[Lesson], Lesson]:
        teacher, student = self.teacher.interface, self.student.interface
        if teacher == student or students.reads_alike(teacher, student, self._some_inputs):
            return lambda lesson: lesson
        return lambda lesson: students.retokenize(lesson, teacher, student)

    def sample(self, tokens: int) -> list[Batch]:
        """Return fresh rows for each stage, since a model refitted on some rows looks too good on them."""
        rows = self.augmenter.rows(tokens, self.recipe.seed, 1, 1 + len(self.state.history))
        return list(map(self._translation(), map(batch_of, in_batches(rows, SAMPLE_BATCH_TOKENS))))

    def _begin(self, message: str | None) -> None:
        if message:
            self.clock.say(message)
        self._stage_began = self.clock.spent

    def _finish(self, stage: Student | Prune | Distill, student: Checkpoint) -> None:
        done = len(self.state.history)
        student.save(self.folder / f"checkpoint-{done + 1}")
        self.student = student
        seconds, parameters = self.clock.spent - self._stage_began, count_parameters(student.model)
        self.state.history.append(Record(stage=stage, seconds=seconds, parameters=parameters))
        self.state.lessons = None
        self.save()
        (self.folder / f"training-{done}.safetensors").unlink(missing_ok=True)
        if done not in [candidate.stages for candidate in self.state.candidates]:
            shutil.rmtree(self.folder / f"checkpoint-{done}", ignore_errors=True)


@contextmanager
def working(
    output: Output, teacher: Checkpoint, examples: Examples, recipe: Recipe, clock: Clock, *identity: object
) -> Iterator[Job]:
    """Start a job or resume it. `identity` is whatever else must be the same for it to be the same job."""
    if recipe.latency_table and not recipe.latency_table.suits(teacher.model.architecture):
        width = recipe.latency_table.attention.widths[1]
        raise InputError(f"The latency table is for another model, of width {width}. Save one for this model.")
    settings = recipe.model_dump_json(exclude={"model", "data", "more_data", "eval", "description"})
    expected = fingerprint(teacher, examples.digest(), settings, *identity)
    state = saved_state(output, expected)
    if state is not None:
        clock.resume_from(state.spent)
        clock.say("Resuming from the last saved step")
    output.job.mkdir(exist_ok=True)
    state = state or State(fingerprint=expected, latency_table=recipe.latency_table)
    job = Job(teacher, examples, recipe, output.job, state, clock)
    try:
        job.save()
        yield job
    except BaseException as error:
        if isinstance(error, InputError) and not state.history:
            shutil.rmtree(output.job)
        else:
            log.warning(f"The work so far is in {output.job}. The same command goes on from there.")
            if (leader := best(state.candidates, recipe) if state.candidates else None) and leader.passed:
                log.warning(f"The best bundle so far is {job.bundle(leader.stages)}")
        raise
