"""Reads the ids of a filter from any table: one column of items, and perhaps one of sessions."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from sessgnn.data.cells import cells_of
from sessgnn.data.columns import matching_columns
from sessgnn.data.ids import Catalogue
from sessgnn.data.options import ReadOptions
from sessgnn.data.readers import Table, files_at, format_of, read_frame, read_table
from sessgnn.errors import SessgnnError


def is_frame(value: Any) -> bool:
    return isinstance(value, pl.LazyFrame) or hasattr(value, "columns")


def ids_in_frame(frame: Any, name: str) -> list[str]:
    """From its item column, or its only one."""
    if not isinstance(frame, pl.LazyFrame) and len(frame) == 0:
        return []
    table, options = read_frame(frame), ReadOptions()
    found = matching_columns("item", table.names, options) if table.names[1:] else [0]
    if len(found) != 1 or matching_columns("session", table.names, options):
        raise SessgnnError(
            f"`{name}` has the columns {', '.join(table.names)}. Pass only that of the item ids, "
            "or for each session a list of them."
        )
    return cells_of(table, "item", found[0]).drop_nulls().to_list()


def ids_in_file(path: Path, options: ReadOptions, catalogue: Catalogue) -> pl.DataFrame:
    """The column ``item``, and ``session`` if the file has one. With no usual header, the items
    are in the one column that holds ids of the ``catalogue``."""
    usual = ReadOptions(encoding=options.encoding)
    if path.is_file() and path.stat().st_size < 100 and not path.read_bytes().strip():
        return pl.DataFrame(schema={"item": pl.String})
    readings: list[pl.Series] = []
    fault = None
    try:
        table = read_table(files_at(path), usual, may_be_empty=True)
        for names in (options, usual, replace(usual, item_col="id")):
            if found := matching_columns("item", table.names, names):
                owners = matching_columns("session", table.names, names)
                roles = {"item": found[0]} | ({"session": owners[0]} if owners else {})
                return pl.DataFrame(
                    {r: cells_of(table, r, i) for r, i in roles.items()}
                ).drop_nulls()
        readings = _columns(table, is_headless=format_of(path) == "table")
    except SessgnnError as error:
        fault = error
    if format_of(path) == "table":  # An id on each line, whatever characters it holds.
        with suppress(SessgnnError, OSError):
            lines = read_table([path], replace(usual, format="lines", separator="\x01")).column(1)
            if fault or any(item in catalogue for item in lines.drop_nulls()):
                readings, fault = [lines], None
    if fault:
        raise fault

    known = [ids for ids in readings if any(item in catalogue for item in ids.drop_nulls())]
    if len(known) > 1:
        raise SessgnnError(
            f"{path}: several columns hold item ids. Call the right one item_id in a header, or "
            "name it with --data item_col=NAME."
        )
    return (known or readings)[0].to_frame("item").filter(pl.col("item") != "")


def _columns(table: Table, is_headless: bool) -> list[pl.Series]:
    """What was taken for a header may be the first row."""
    columns = []
    for index, name in enumerate(table.names):
        with suppress(SessgnnError):  # A column of prices holds no ids.
            first = pl.Series([name] * is_headless, dtype=pl.String)
            columns.append(first.append(cells_of(table, "item", index)))
    return columns or [pl.Series(dtype=pl.String)]
