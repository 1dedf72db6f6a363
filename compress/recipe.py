"""A recipe: everything that a job needs, as typed settings that YAML can hold."""

import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from compress.choices import Metric, Target, Task
from compress.data.aligned import files_in
from compress.data.examples import Columns
from compress.errors import InputError, first_line
from compress.folders import check_version, check_writable, stored_format, write_whole
from compress.pruning.latency_table import LatencyTable
from compress.settings import Names, Quantize, Stage, Strict, Training, checking, unknown
from edge_runtime.manifest import read_at_most

FORMAT_VERSION = 5
USUAL_DROP = 1.0
MAX_BYTES = 2**20
MOST_VALUES, DEEPEST = 100_000, 32
SUFFIXES = (".yaml", ".yml")


class Recipe(Strict):
    """Paths are relative to the recipe's file."""

    format_version: int = FORMAT_VERSION
    description: str | None = None
    model: str | None = None
    """A Hugging Face id, a folder or a checkpoint."""
    revision: str | None = None
    task: Task | None = None
    prefix: str | None = None
    """What goes before each input of a model that writes, such as `summarize: `."""
    data: str | None = None
    more_data: list[Annotated[str, BeforeValidator(str)]] | None = None
    """Further files of inputs for the teacher to answer. They need no labels, and any are not read."""
    eval: str | None = None
    """Rows to judge by. Without them, some of `data` is set aside."""
    columns: Columns = Columns()
    languages: Names | None = None
    """Keep only the tokens that these languages, such as `en` and `de`, and the data need."""
    metric: Metric | None = None
    """The task's usual one if left out."""
    target: Target = "cpu"
    """Whose kernels a search quantizes for, and pruning is priced by."""
    max_drop: Annotated[float, Field(ge=0)] | None = None
    """If left out, one point, or no limit where the bundle has a size or a latency to fit."""
    max_size: PositiveFloat | None = None
    """The bundle's, in MB."""
    max_latency: PositiveFloat | None = None
    """The median for one row on one thread of this machine, in milliseconds."""
    budget: str | float | None = None
    """The time for a search, such as `15m`. A recipe with stages takes as long as they do."""
    seed: NonNegativeInt = 0
    judged_rows: PositiveInt | None = None
    training: Training = Training()
    latency_table: LatencyTable | None = None
    """Timed on this machine if left out."""
    stages: list[Stage] | None = None
    """What to do, in order. Without them, `run` searches."""

    @property
    def must_fit(self) -> bool:
        return self.max_size is not None or self.max_latency is not None

    @property
    def drop_limit(self) -> float:
        return (math.inf if self.must_fit else USUAL_DROP) if self.max_drop is None else self.max_drop

    @model_validator(mode="before")
    @classmethod
    def _from_version_3(cls, given: Any) -> Any:
        """Its `lessons` were all answered before the first stage of training."""
        if not isinstance(given, dict) or "lessons" not in given:
            return given
        fields, counts = dict(given), iter([given["lessons"]])
        del fields["lessons"]
        if isinstance(stages := fields.get("stages"), list):
            fields["stages"] = [
                {"lessons": next(counts, 0), **x} if isinstance(x, dict) and x.get("stage") == "distill" else x
                for x in stages
            ]
        return fields

    @model_validator(mode="after")
    def _quantizes_last(self) -> Self:
        if any(isinstance(stage, Quantize) for stage in (self.stages or [])[:-1]):
            raise ValueError("quantize must be the last stage")
        return self


def make_recipe(fields: Mapping[str, Any], what: str = "Settings") -> Recipe:
    with checking(what):
        return Recipe.model_validate(dict(fields))


def read_fields(path: Path) -> dict[str, Any]:
    """Return a recipe's fields, unchecked, with its paths made to work from the current folder."""
    try:
        fields = _parse(read_at_most(path, MAX_BYTES))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. `compress recipes` lists the shipped ones.") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: not valid YAML ({error.problem}).") from error
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} is not valid YAML: {first_line(error)}.") from error
    if not isinstance(fields, dict):
        raise InputError(f"{path} is not a recipe. It must hold keys such as model, data and stages.")
    if isinstance(fields.get("format_version"), int):
        check_version(path, fields["format_version"], FORMAT_VERSION)
    for holder, key in _path_fields(fields):
        folder = path.resolve().parent
        names = [holder[key]] if os.path.lexists(folder / holder[key]) else files_in(holder[key])
        beside = ",".join(os.path.normpath(folder / name) for name in names)
        if key != "model" or os.path.lexists(beside):
            holder[key] = beside
    return fields


def _parse(text: bytes | str) -> Any:
    """Its events are counted first, since a few aliases can stand for billions of values."""
    sizes: dict[str | None, int] = {}
    unclosed: list[tuple[str | None, int]] = []
    count = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, count))
            sizes[event.anchor] = MOST_VALUES
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionEndEvent):
            anchor, before = unclosed.pop()
            sizes[anchor] = count - before
        if count > MOST_VALUES or len(unclosed) > DEEPEST:
            raise ValueError(f"it is past the limit of {MOST_VALUES:,} values, nested {DEEPEST} deep")
    return yaml.safe_load(text)


def refuse_programs(path: Path, fields: dict[str, Any], assignments: Sequence[str]) -> None:
    """A model that is a program runs only where the user names it, and never on a recipe's word."""
    named = {assignment.partition("=")[2].strip() for assignment in assignments}
    for model in {holder[key] for holder, key in _path_fields(fields) if key == "model"} - named:
        if re.search(r"\.py:\w+$", model) or stored_format(Path(model)) == "compress-torchscript":
            raise InputError(f"{path} names a program as a model. If you trust it, add: --set model={model}")


def override(fields: dict[str, Any], assignments: Sequence[str]) -> None:
    """Apply assignments such as `stages.1.steps=200`."""
    for assignment in assignments:
        path, equals, value = assignment.partition("=")
        *parents, last = (int(key) if key.isdigit() else key for key in path.strip().split("."))
        try:
            holder: Any = fields
            for key in parents:
                holder = holder.setdefault(key, {}) if isinstance(holder, dict) else holder[key]
            holder[last] = _parse(value)
        except IndexError, TypeError, ValueError, yaml.YAMLError:
            equals = ""
        if not equals:
            raise InputError(f"Cannot apply --set {assignment}. Write KEY=VALUE, such as stages.0.speedup=3.")


def dump(recipe: Recipe, folder: Path) -> str:
    """Return the recipe as YAML for a file in `folder`."""
    fields = recipe.model_dump(mode="json", exclude_none=True)
    for holder, key in _path_fields(fields):
        paths = [Path(name) for name in files_in(holder[key])]
        if all(path.exists() for path in paths):
            holder[key] = ",".join(Path(os.path.relpath(path.resolve(), folder)).as_posix() for path in paths)
    return yaml.safe_dump(fields, sort_keys=False, default_flow_style=None, allow_unicode=True)


def _path_fields(fields: dict[str, Any]) -> list[tuple[Any, Any]]:
    """Return each dictionary or list that holds a path, with the path's key in it."""
    stages = fields["stages"] if isinstance(fields.get("stages"), list) else []
    more = fields["more_data"] if isinstance(fields.get("more_data"), list) else []
    named = [(fields, key) for key in ("model", "data", "eval")] + [(stage, "model") for stage in stages]
    places = [(holder, key) for holder, key in named if isinstance(holder, dict) and isinstance(holder.get(key), str)]
    return [*places, *((more, index) for index, file in enumerate(more) if isinstance(file, str))]


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files("compress.recipes"))).glob("*.yaml"))}


def copy_recipe(name: str, folder: Path) -> Path:
    """Copy a shipped recipe, the sample data that it names and the schema. No file is replaced."""
    shipped = shipped_recipes()
    if name not in shipped:
        raise InputError(f"Recipes: {unknown('recipe', name, list(shipped))}")
    source, fields = shipped[name], yaml.safe_load(shipped[name].read_bytes())
    names = [source.name, *(fields[key] for key in ("data", "eval") if key in fields)]
    contents = {folder / file: (source.parent / file).read_bytes() for file in names}
    contents[folder / "recipe.schema.json"] = schema().encode()
    for path, content in contents.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} exists and differs from the shipped file. Copy to another folder.")
        check_writable(path, path)
    for path, content in contents.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, content)
    return folder / source.name


def schema() -> str:
    return json.dumps(Recipe.model_json_schema(), indent=2) + "\n"
