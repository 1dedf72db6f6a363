"""Options that several verbs take. A default of None leaves the choice to the Python function or the recipe."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from compress import choices

Model = Annotated[str, Argument(help="A Hugging Face id or folder, a checkpoint, or an exported model.")]
Data = Annotated[Path, Option(help="Example inputs: .csv, .tsv, .jsonl or .txt.")]
OptionalData = Annotated[Path | None, Option(help="Example inputs: .csv, .tsv, .jsonl or .txt.")]
Eval = Annotated[Path | None, Option(help="Rows to judge the result by. Nothing trains on them.")]
Out = Annotated[Path, Option(help="The folder to write.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result in that folder.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Budget = Annotated[str | None, Option(help="Time for the whole command, such as 90s, 15m or 1h.")]
Steps = Annotated[int | None, Option(help="Train this many steps, in place of a budget.")]
Seed = Annotated[int | None, Option(help="Seeds the augmented text and its order.  [default: 0]")]
Task = Annotated[choices.Task | None, Option(help="The model's own by default.")]
Target = Annotated[choices.Target, Option(help="Where the model will run.")]

TextColumn = Annotated[str | None, Option(help="The column of texts.")]
PairColumn = Annotated[str | None, Option(help="The column of second texts, for pairs.")]
LabelColumn = Annotated[str | None, Option(help="The column of labels.")]
NoLabels = Annotated[bool | None, Option("--no-labels", help="Ignore any labels.")]
Encoding = Annotated[str | None, Option(help="The data's encoding.  [default: utf-8]")]

LearningRate = Annotated[float | None, Option(help="AdamW's rate.  [default: 1e-4]")]
BatchTokens = Annotated[int | None, Option(help="Tokens in a step, over all processes.  [default: 2048]")]
Accumulate = Annotated[int | None, Option(help="Split each step into this many passes, to save memory.")]
Precision = Annotated[choices.Precision | None, Option(help="For training. auto is bf16 where the hardware has it.")]
