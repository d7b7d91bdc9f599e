"""One table from a log's parts: daily files, or the folder that Spark writes."""

import os
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from urllib.parse import unquote

import polars as pl

from sessgnn.data.columns import plain_name
from sessgnn.data.ids import as_text, without_decimals
from sessgnn.data.readers.files import File, check_rows
from sessgnn.data.readers.table import Table
from sessgnn.errors import SessgnnError


def joined(tables: Sequence[Table], files: Sequence[File]) -> Table:
    """Columns are matched by name. A folder named ``key=value`` is a column too."""
    parts = [(t, f) for t, f in zip(tables, files, strict=True) if len(t.row_number)]
    if len(tables) == 1 or not parts:
        return tables[0]
    root = os.path.commonpath([os.path.abspath(str(file)) for file in files])  # noqa: PTH100
    if tables[0].own_names:
        raise SessgnnError(f"{root}: this format takes one file, and there are {len(files)}.")
    label, first = f"{root} ({len(files):,} files)", parts[0][0]
    keys = [_partition(os.path.relpath(str(file), root)) for _, file in parts]
    names = first.names + [key for key in keys[0] if key not in first.names]
    check_rows(label, sum(len(table.row_number) for table, _ in parts))
    offsets = [0, *accumulate(table.row_number[-1] for table, _ in parts)]

    def column(index: int) -> pl.Series:
        cells = [_column(t, key, names[index]) for (t, _), key in zip(parts, keys, strict=True)]
        if any(part.dtype != cells[0].dtype or part.dtype == pl.String for part in cells):
            # One day's export may write as floats what another's writes as integers.
            cells = [without_decimals(as_text(part)) for part in cells]
        return pl.concat(cells)

    def locate(row_number: int) -> str:
        part = bisect_left(offsets, row_number) - 1
        return parts[part][0].where(row_number - offsets[part])

    numbers = pl.concat(t.row_number + at for (t, _), at in zip(parts, offsets, strict=False))
    return Table(label, names, column, numbers, locate=locate)


def _partition(relative: str) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in relative.split(os.sep)[:-1])  # noqa: PTH206
    return {key: unquote(value) for key, equals, value in pairs if equals}


def _column(table: Table, partition: dict[str, str], name: str) -> pl.Series:
    for names, wanted in (
        (table.names, name),
        (list(map(plain_name, table.names)), plain_name(name)),
    ):
        if wanted in names:
            return table.column(names.index(wanted))
    if name in partition:
        return pl.repeat(partition[name], len(table.row_number), eager=True)
    raise SessgnnError(
        f"{table.label} has no column {name!r}, which the first file has. Rename it there, or "
        "leave that file out."
    )
