from collections.abc import Callable
from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Table:
    """Rows as they were read.

    Attributes:
        label: The file, for messages.
        names: The columns' names.
        column: Gives the column at a place in ``names``. Only those in use are converted.
        place: Each row's line in the file, or its number.
        unit: What ``place`` counts.
        min_prefix: For files of prefixes, the shortest one.
        own_names: The reader named the columns, so the user's options do not apply.
    """

    label: str
    names: list[str]
    column: Callable[[int], pl.Series]
    place: pl.Series
    unit: str = "line"
    min_prefix: int | None = None
    own_names: bool = False

    def where(self, place: int | str) -> str:
        return f"{self.label}, {self.unit} {place}"


def numbered(count: int, first: int = 1) -> pl.Series:
    return pl.int_range(first, first + count, dtype=pl.UInt32, eager=True)
