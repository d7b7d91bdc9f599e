"""Formats that hold lists of items, and no times."""

import polars as pl

from sessgnn.data.columns import plain_name
from sessgnn.data.options import ReadOptions
from sessgnn.data.pickles import read_sessions_or_prefixes
from sessgnn.data.prefixes import join_prefixes
from sessgnn.data.readers.files import SEPARATORS, File, check_rows, read_text
from sessgnn.data.readers.table import Table, numbered
from sessgnn.errors import SessgnnError


def read_lines(path: File, options: ReadOptions) -> Table:
    """One session on each line."""
    text = read_text(path, options.encoding).decode().rstrip()
    lines = pl.Series([text]).str.split("\n").explode().str.strip_chars()
    separator = options.separator or next((mark for mark in SEPARATORS if mark in text), " ")
    if separator == " ":
        lines = lines.str.replace_all(" +", " ")
    items = lines.str.split(separator).list.eval(pl.element().str.strip_chars())
    return _from_lists(str(path), items, "line")


def read_pickle(path: File, options: ReadOptions) -> Table:
    sessions, min_prefix = read_sessions_or_prefixes(path)  # type: ignore[arg-type]
    return _from_lists(str(path), pl.Series(sessions), "session", min_prefix)


def expand_prefix_lists(table: Table) -> Table:
    """RecBole's benchmark files have a prefix and its target on each row. Others pass through."""
    names = [plain_name(name) for name in table.names]
    if "itemidlist" not in names or "itemid" not in names:
        return table
    prefix, target = (
        table.column(names.index(name)).cast(pl.String).fill_null("")
        for name in ("itemidlist", "itemid")
    )
    filled = (prefix != "") | (target != "")
    row_numbers = table.row_number.filter(filled)
    if row_numbers.is_empty():
        raise SessgnnError(f"{table.label} has a header but no rows. Export it again.")
    prefixes = prefix.filter(filled).str.extract_all(r"\S+").to_list()
    sessions, min_prefix = join_prefixes(
        prefixes, target.filter(filled).to_list(), lambda row: table.where(row_numbers[row])
    )
    return _from_lists(table.label, pl.Series(sessions), "session", min_prefix)


def _from_lists(label: str, items: pl.Series, unit: str, min_prefix: int | None = None) -> Table:
    frame = pl.DataFrame({"session": numbered(len(items)), "item": items}).explode("item")
    check_rows(label, frame.height)
    return Table(label, frame.columns, frame.to_series, frame["session"], unit, min_prefix, True)
