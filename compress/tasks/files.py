"""What the tasks on images and sounds share: their inputs are files."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from compress.data.columns import text_columns
from compress.data.examples import Columns, Examples
from compress.data.media import FILE_NAMES, files_of, read_folder, require_decoders
from compress.data.tables import Table
from compress.tasks.task import Task


class OnFiles(Task):
    suffixes: ClassVar[tuple[str, ...]]
    reads_files = True
    text_counts = (1,)
    text_names = FILE_NAMES

    def decode(self, path: Path) -> object:
        raise NotImplementedError

    def table(self, data: Any, columns: Columns, split: str, is_known_column: Callable[[str], bool]) -> Table:
        require_decoders()
        return read_folder(data, self.suffixes, self.has_labels) or Task.table(
            self, data, columns, split, is_known_column
        )

    def examples(self, table: Table, columns: Columns) -> Examples:
        # A list of paths comes with this name for its one column.
        columns = columns.model_copy(update={"text_column": "text"}) if table.columns == ["text"] else columns
        (column,) = text_columns(table, columns, self.text_counts, self.text_names)
        return replace(super().examples(table, columns), texts=list(files_of(table, column, self.decode)))
