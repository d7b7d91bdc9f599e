"""A table's column, with null for blanks, and ids as text."""

import polars as pl

from sessgnn.data.ids import as_text
from sessgnn.data.readers import Table
from sessgnn.errors import SessgnnError


def cells_of(table: Table, role: str, index: int) -> pl.Series:
    cells, name = table.column(index), table.names[index]
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Duration):
        raise SessgnnError(f"{table.label}: {name!r} holds {cells.dtype}, which is no {role}.")
    is_id = role not in ("time", "order")
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
        if is_id:  # What pandas makes of whole numbers with a gap among them.
            exact = 2 ** (53 if cells.dtype == pl.Float64 else 24)
            if ((cells != cells.round()) | (cells.abs() >= exact)).any():
                raise SessgnnError(f"{table.label}: {name!r} has ids as floats. Load it as text.")
            cells = cells.cast(pl.Int64)
    if cells.dtype.is_numeric() or cells.dtype.is_temporal():
        return cells.cast(pl.String) if is_id else cells
    cells = as_text(cells) if table.is_stripped else as_text(cells).str.strip_chars()
    blank = cells == ""
    return cells.set(blank.fill_null(False), None) if blank.any() else cells
