from collections.abc import Callable
from dataclasses import dataclass

import polars as pl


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
    """

    label: str
    names: list[str]
    column: Callable[[int], pl.Series]
    row_number: pl.Series
    unit: str = "line"
    min_prefix: int | None = None
    own_names: bool = False

    def where(self, row_number: int | str) -> str:
        return f"{self.label}, {self.unit} {row_number}"


def numbered(count: int, first: int = 1) -> pl.Series:
    return pl.int_range(first, first + count, dtype=pl.UInt32, eager=True)
