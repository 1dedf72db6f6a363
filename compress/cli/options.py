"""Options that several verbs take. A default of None leaves the choice to the Python function or the recipe."""

from collections.abc import Callable
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Argument, Option

from compress import choices

_DATA = "CSV, TSV, JSON, JSON Lines, Parquet, text, CoNLL, SQuAD, a datasets folder or id, or two files: a.en,a.de"
_TASKS, _METRICS = (", ".join(get_args(kind)) for kind in (choices.Task, choices.Metric))

Model = Annotated[str, Argument(help="A Hugging Face id or folder, a checkpoint, or an exported model.")]
Data = Annotated[Path, Option(help=_DATA)]
OptionalData = Annotated[Path | None, Option(help=_DATA)]
_MORE = f"{_DATA}. Repeat it to add files of unlabelled inputs."
TrainingData = Annotated[list[Path], Option(help=_MORE)]
OptionalTrainingData = Annotated[list[Path] | None, Option(help=_MORE)]
Eval = Annotated[Path | None, Option(help="Rows to judge the result by. Nothing trains on them.")]
Out = Annotated[Path, Option(help="The folder to write.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
MaxDrop = Annotated[float | None, Option(help="Points of the metric that may be lost.  [default: 1]")]
Budget = Annotated[str | None, Option(help="Time for the whole command, such as 90s, 15m or 1h.")]
Steps = Annotated[int | None, Option(help="Train this many steps, in place of a budget.")]
Seed = Annotated[int | None, Option(help="Seeds the augmented text and its order.  [default: 0]")]
Task = Annotated[choices.Task | None, Option(metavar="TASK", help=f"The model's own by default, or one of {_TASKS}.")]
Metric = Annotated[choices.Metric | None, Option(metavar="METRIC", help=f"The task's usual one, or one of {_METRICS}.")]
Languages = Annotated[str | None, Option(help="Keep only the tokens that the data and these languages need: en,de")]
Target = Annotated[choices.Target | None, Option(help="Where the model will run.  [default: cpu]")]
LatencyTable = Annotated[
    Path | None, Option(help="Price pruning by a device's timings, from bench --save-latency-table.")
]
On = Annotated[str | None, Option(help="Measure on a device: ssh://[USER@]HOST[:PORT][/PATH/TO/PYTHON]")]
Emulate = Annotated[choices.Emulated | None, Option(help="Run on an emulated CPU. It gives no times.")]

TextColumn = Annotated[str | None, Option(help="The column of texts, or of files.")]
PairColumn = Annotated[str | None, Option(help="The column of second texts, for pairs.")]
LabelColumn = Annotated[str | None, Option(help="The column of labels.")]
NoLabels = Annotated[bool | None, Option("--no-labels", help="Ignore any labels.")]
Encoding = Annotated[str | None, Option(help="The data's encoding.  [default: utf-8]")]
Labels = Annotated[str | None, Option(help="What zero-shot classification chooses from: sport,science")]
Template = Annotated[str | None, Option(help="Its hypothesis.  [default: This example is {}.]")]
Prefix = Annotated[
    str | None, Option(help="What goes before each input, such as 'summarize: '. A bundle remembers it.")
]
NumBeams = Annotated[int | None, Option(help="For a model that writes.  [default: the model's own]")]
MaxNewTokens = Annotated[int | None, Option(help="The most that it may write.  [default: the model's own, or 256]")]
Language = Annotated[str | None, Option(help="What is spoken, such as de.  [default: detected]")]
Translate = Annotated[bool | None, Option("--translate", help="Write speech down in English.")]

LearningRate = Annotated[
    float | None, Option(help="AdamW's rate.  [default: by the width and the damage; 1e-5 for qat]")
]
BatchTokens = Annotated[int | None, Option(help="Tokens in a step, over all processes.  [default: 2048]")]
Accumulate = Annotated[int | None, Option(help="Split each step into this many passes, to save memory.")]
Precision = Annotated[choices.Precision | None, Option(help="For training. auto is bf16 where the hardware has it.")]

TEXTS = {"task": Task, "text_column": TextColumn, "pair_column": PairColumn, "encoding": Encoding}
TEXTS |= {
    "labels": Labels,
    "template": Template,
    "prefix": Prefix,
    "num_beams": NumBeams,
    "max_new_tokens": MaxNewTokens,
}
TEXTS |= {"language": Language, "translate": Translate}
READING = TEXTS | {"label_column": LabelColumn, "no_labels": NoLabels}
LEARNING = {"languages": Languages, "seed": Seed, "learning_rate": LearningRate, "batch_tokens": BatchTokens}
LEARNING |= {"accumulate": Accumulate, "precision": Precision} | READING


def sharing(group: dict[str, Any]) -> Callable[[Any], Any]:
    """Give a command a group of options in place of its `**shared`."""

    def extend(command: Any) -> Any:
        *own, _ = signature(command).parameters.values()
        added = [Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind) for name, kind in group.items()]
        command.__signature__ = signature(command).replace(parameters=[*own, *added])
        command.__annotations__ |= group
        return command

    return extend
