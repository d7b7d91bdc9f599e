"""CSV and its relatives, as people and spreadsheets save them."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from typing import Literal

import polars as pl

from sessgnn.data.columns import HEADER_ROWS, count_known
from sessgnn.data.options import ReadOptions
from sessgnn.data.readers.files import SEPARATORS, File, check_rows, read_text
from sessgnn.data.readers.table import Table, numbered
from sessgnn.errors import SessgnnError

_BAD_QUOTES = "a quote is unclosed or stray. Put the field in quotes, and double those inside."


def read_delimited(path: File, options: ReadOptions) -> Table:
    text = read_text(path, options.encoding)
    lines = text.count(b"\n") + (not text.endswith(b"\n"))
    check_rows(path, lines)
    skip, separator, names = _find_header(text, options)
    # Where no field opens with a quote, one inside a field (27" screen) is just a character.
    quoted = b'"' in text and any(
        f'{before}"'.encode() in b"\n" + text for before in (separator, "\n")
    )
    _check_ending(path, text, lines, separator, len(names), quoted)

    # One spare column takes the empty field after a trailing separator.
    schema = {str(index): pl.String for index in range(len(names) + 1)}
    try:
        frame = pl.read_csv(
            text,
            has_header=False,
            separator=separator,
            skip_lines=skip,
            schema=schema,
            quote_char='"' if quoted else None,
            missing_columns="insert",
            raise_if_empty=False,
        )
        spare = frame.drop_in_place(str(len(names))).drop_nulls()
        fault = "extra fields" if (spare.str.strip_chars() != "").any() else None
    except pl.exceptions.PolarsError as error:
        fault = str(error).splitlines()[0]
    if fault:
        raise SessgnnError(
            _locate_fault(path, text, skip, separator, len(names), quoted) or f"{path}: {fault}"
        )

    row_number = numbered(frame.height, skip + 1)
    if quoted and skip + frame.height < lines:  # Some fields span several lines.
        breaks = frame.select(pl.sum_horizontal(pl.all().str.count_matches("\n"))).to_series()
        row_number += breaks.cum_sum() - breaks
        if (stray := _swallowing(frame, separator)).any():
            raise SessgnnError(f"{path}, line {row_number.filter(stray)[0]}: {_BAD_QUOTES}")

    padded = b" " in text or not text.isascii() or (separator != "\t" and b"\t" in text)
    padded_quotes = f'{separator} "'.encode() in text[:65536]

    def column(index: int) -> pl.Series:
        cells = frame[:, index].str.strip_chars() if padded else frame[:, index]
        return cells.str.replace(r'^"(.*)"$', "$1") if padded_quotes else cells

    return Table(str(path), names, column, row_number, is_stripped=not padded_quotes)


def _swallowing(frame: pl.DataFrame, separator: str) -> pl.Series:
    """The rows with a field that is whole rows of the file, between two stray quotes: its lines
    have as many separators as a row, and they are many or begin as this row does."""

    def shape(cells: pl.Expr) -> pl.Expr:
        return cells.str.replace_all(r"\d+", "0").str.replace_all(r"[^\W\d]+", "a")

    def swallows(cells: pl.Expr) -> pl.Expr:
        breaks = cells.str.count_matches("\n", literal=True)
        separators = cells.str.count_matches(separator, literal=True)
        opening = cells.str.extract(f"\n([^\n\\x{ord(separator):02x}]*)")
        is_alike = (breaks > 2) | (shape(opening) == shape(pl.nth(0))) | (cells == pl.nth(0))
        return (breaks > 0) & (separators == breaks * (frame.width - 1)) & is_alike

    flags = pl.any_horizontal(swallows(pl.col(name)) for name in frame.columns)
    return frame.select(flags.fill_null(False)).to_series()


def _find_header(text: bytes, options: ReadOptions) -> tuple[int, str, list[str]]:
    """The lines to skip, the separator and the names. Titles may stand above the header."""
    head = [line.decode() for line in islice(io.BytesIO(text), HEADER_ROWS)]
    readings = [
        (number, separator, [cell.strip() for cell in _cells(line[:100_000], separator)])
        for number, line in enumerate(head, start=1)
        for separator in options.separator or SEPARATORS
    ]
    if options.columns:
        return 0, max(readings, key=lambda reading: len(reading[2]))[1], options.columns
    return max(readings, key=lambda reading: (count_known(reading[2], options), len(reading[2])))


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _check_ending(
    path: File, text: bytes, lines: int, separator: str, width: int, quoted: bool
) -> None:
    last = text[text.rfind(b"\n") + 1 :].decode()
    ends_a_long_field = quoted and last.count('"') % 2
    if last.strip() and not ends_a_long_field and len(_cells(last[:100_000], separator)) < width:
        raise SessgnnError(
            f"{path}, line {lines}: the file ends in the middle of a row, so it seems cut off. "
            "Copy it again, or remove that line."
        )


def _locate_fault(
    path: File, text: bytes, skip: int, separator: str, width: int, quoted: bool
) -> str | None:
    """Polars does not say which line it failed on, so this reads again, slowly."""
    raw: list[str] = []

    def lines() -> Iterator[str]:
        for line in islice(io.BytesIO(text), skip, None):
            raw.append(line.decode())
            yield raw[-1]

    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    number = skip + 1
    try:
        for cells in csv.reader(lines(), delimiter=separator, quoting=quoting, strict=True):
            if len(cells) > width + 1 or "".join(cells[width:]).strip():
                return (
                    f"{path}, line {number}: {len(cells)} fields where the header has {width}. "
                    f"Put any field that holds {separator!r} in quotes."
                )
            if quoted and "".join(raw).count('"') % 2:
                return f"{path}, line {number}: {_BAD_QUOTES}"
            number += len(raw)
            raw.clear()
    except csv.Error:
        return f"{path}, line {number}: {_BAD_QUOTES}"
    return None
