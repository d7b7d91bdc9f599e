from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

_ROWS_TO_LIST = 5


@dataclass(frozen=True)
class Table:
    """Rows as they were read.

    Attributes:
        label: The file, for messages.
        names: The columns' names.
        column: Gives the column at an index into ``names``. Only those in use are converted.
        row_number: Each row's line in the file, or its number.
        unit: What ``row_number`` counts.
        min_prefix: For files of prefixes, the shortest one.
        own_names: The reader named the columns, so the user's options do not apply.
        locate: Names a row, for a table of several files.
        is_stripped: No text has space around it.
    """

    label: str
    names: list[str]
    column: Callable[[int], pl.Series]
    row_number: pl.Series
    unit: str = "line"
    min_prefix: int | None = None
    own_names: bool = False
    locate: Callable[[int], str] | None = None
    is_stripped: bool = False

    def where(self, row_number: int) -> str:
        return self.locate(row_number) if self.locate else f"{self.label}, {self.unit} {row_number}"

    def list_rows(self, row_numbers: pl.Series) -> str:
        rows = row_numbers.unique(maintain_order=True)
        first, *others = rows.head(1 if self.locate else _ROWS_TO_LIST)
        more = len(rows) - len(others) - 1
        return ", ".join([self.where(first), *map(str, others)]) + f" and {more:,} more" * (
            more > 0
        )


def numbered(count: int, first: int = 1) -> pl.Series:
    return pl.int_range(first, first + count, dtype=pl.UInt32, eager=True)
