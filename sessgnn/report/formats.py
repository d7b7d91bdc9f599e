"""Prints a table. What users named things stays text in every format."""

import re
from collections.abc import Callable
from io import StringIO
from typing import TypeVar

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from sessgnn.report.tables import Column, Table
from sessgnn.spreadsheets import never_a_formula

Side = TypeVar("Side")

_CELLS: dict[str, Callable[..., str]] = {
    "text": str,
    "count": "{:,}".format,
    "percent": lambda share: f"{100 * share:.2f}",
    "spread": lambda share: f" ± {100 * share:.2f}",
    "difference": lambda share: f"{100 * share:+.2f}",
    "p": lambda p: "<0.001" if p < 0.001 else f"{p:.3f}",
    "seconds": lambda seconds: f"{seconds:,.0f}" if seconds >= 10 else f"{seconds:.1f}",
}
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*-`'"},  # No option, and no ligature.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
}


def one_line(text: str) -> str:
    """Without line breaks, or the codes that steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def _shown(table: Table) -> tuple[list[Column], list[list[str]]]:
    """The columns that have a heading of their own, and the lines of cells under them."""
    columns: list[Column] = []
    cells: list[list[str]] = []
    for column in table.columns:
        texts = ["" if v is None else one_line(_CELLS[column.kind](v)) for v in column.values]
        if column.kind == "spread":
            cells[-1] = [mean + spread for mean, spread in zip(cells[-1], texts, strict=True)]
        else:
            columns.append(column)
            cells.append(texts)
    return columns, [list(line) for line in zip(*cells, strict=True)]


def _terminal(table: Table) -> str:
    columns, lines = _shown(table)
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in columns:
        grid.add_column(Text(one_line(column.title)), justify=_side(column, "left", "right"))
    for line in lines:
        grid.add_row(*map(Text, line))
    text = StringIO()
    Console(file=text, width=100_000, color_system=None).print(grid)  # Never cuts a figure.
    return f"{text.getvalue()}\n{table.caption}\n"


def _markdown(table: Table) -> str:
    def escape(text: str) -> str:
        # An underscore inside a word starts no emphasis.
        return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))

    columns, lines = _shown(table)
    titles, *body = ([escape(cell) for cell in line] for line in [_titles(columns), *lines])
    rules = [_side(column, "---", "--:") for column in columns]
    grid = "".join(f"| {' | '.join(line)} |\n" for line in [titles, rules, *body])
    return f"{grid}\n{table.caption}\n"


def _latex(table: Table) -> str:
    def line(cells: list[str]) -> str:
        escaped = [one_line(cell).translate(str.maketrans(_LATEX)) for cell in cells]
        return " & ".join(re.sub(r"^\{-\}(?=\d)", "$-$", cell) for cell in escaped) + r" \\"

    columns, lines = _shown(table)
    sides = "".join(_side(column, "l", "r") for column in columns)
    parts = [
        rf"% Needs \usepackage{{booktabs}}. {table.caption}",
        rf"\begin{{tabular}}{{{sides}}}",
        r"\toprule",
        line(_titles(columns)),
        r"\midrule",
        *map(line, lines),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(parts) + "\n"


def _csv(table: Table) -> str:
    types = {"text": pl.String, "count": pl.Int64}
    frame = pl.DataFrame(
        [pl.Series(c.key, c.values, types.get(c.kind, pl.Float64)) for c in table.columns]
    )
    texts = [never_a_formula(column.key) for column in table.columns if column.kind == "text"]
    names = pl.DataFrame({"name": frame.columns}).select(never_a_formula("name"))["name"]
    frame = frame.with_columns(texts).rename(dict(zip(frame.columns, names, strict=True)))
    return frame.write_csv(quote_style="non_numeric")


def _titles(columns: list[Column]) -> list[str]:
    return [column.title for column in columns]


def _side(column: Column, for_text: Side, for_numbers: Side) -> Side:
    return for_text if column.kind == "text" else for_numbers


FORMATS = {"terminal": _terminal, "markdown": _markdown, "latex": _latex, "csv": _csv}


def render(table: Table, format_name: str) -> str:
    """Without the notes, which are for whoever runs the report."""
    return FORMATS[format_name](table)
