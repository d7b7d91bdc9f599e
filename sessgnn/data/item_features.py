"""Columns about items, from a table or from the log, to the tensors of a ``DatasetInfo``."""

import re
import sys
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec

import numpy as np
import polars as pl
import torch
from torch import Tensor

from sessgnn.data.columns import plain_name
from sessgnn.data.ids import as_text, without_decimals
from sessgnn.data.readers import Table
from sessgnn.data.report import Report
from sessgnn.data.times import as_numbers, is_mostly, sample_of
from sessgnn.errors import SessgnnError

KINDS = ("category", "number", "tags", "vector", "text")
MAX_VALUES, MAX_TAGS, KNOTS = 100_000, 32, 16
_MAX_BAD_SHARE = 0.01
_LIKE_A_NUMBER = r"price|cost|year|count$|rating|weight|stock|duration|length|^age$"
_BLANKS = ["", "NULL", "null", "\\N", "(not set)", "NaN", "nan", "N/A", "n/a", "#N/A"]


def split_kind(option: str) -> tuple[str, str | None]:
    """An entry of ``data.item_features`` is ``name`` or ``name:kind``."""
    name, _, kind = option.rpartition(":")
    return (name, kind) if name and kind in KINDS else (option, None)


def read_feature(table: Table, option: str, report: Report) -> tuple[str, pl.Series]:
    """Its kind, and its values with null for blanks: text, floats, or a list of either."""
    name, kind = split_kind(option)
    plain = list(map(plain_name, table.names))
    if name not in table.names and plain_name(name) not in plain:
        raise SessgnnError(
            f"{table.label} has no column {name!r} for data.item_features. Its columns are: "
            f"{', '.join(repr(other[:40]) for other in table.names[:30])}."
        )
    index = table.names.index(name) if name in table.names else plain.index(plain_name(name))
    cells = table.column(index).alias(name)
    if isinstance(cells.dtype, pl.Array):
        cells = cells.arr.to_list()
    if not isinstance(cells.dtype, pl.List):
        if cells.dtype.is_nested() or cells.dtype == pl.Object:
            raise SessgnnError(f"{table.label}: {name!r} holds {cells.dtype}, which is no feature.")
        cells = as_text(cells).str.strip_chars()
        cells = cells.set(cells.is_in(_BLANKS).fill_null(False), None)
    if not cells.count():
        raise SessgnnError(f"{table.label}: no row has its {name!r} filled in.")
    kind = kind or _kind_of(cells, table.names[index])
    values = _as_kind(cells, kind, table.names[index])
    is_bad = values.is_null() & cells.is_not_null()
    if kind == "vector":
        widths = values.list.drop_nulls().list.len()
        is_bad |= (
            (widths != widths.drop_nulls().mode().max()) & (values.list.len() > 0)
        ).fill_null(False)
    if 0 < is_bad.sum() <= _MAX_BAD_SHARE * len(cells):
        rows = table.list_rows(table.row_number.filter(is_bad))
        report.notes.append(f"{name!r} is no {kind}, and counts as blank: {rows}")
        values = pl.select(pl.when(~is_bad).then(values)).to_series()
    elif is_bad.any():
        row = is_bad.arg_true()[0]
        raise SessgnnError(
            f"{table.where(table.row_number[row])}: {name!r} is no {kind} like the others. Correct "
            f"it, or say what the column holds, as in data.item_features=[{name}:category]."
        )
    return kind, values


def _kind_of(cells: pl.Series, header: str) -> str:
    sample = sample_of(cells)
    if isinstance(cells.dtype, pl.List):
        text = sample.explode().cast(pl.String)
        return "vector" if cells.dtype.inner.is_float() or is_mostly(_is_fraction(text)) else "tags"
    if header.endswith(":float_seq") or is_mostly(sample.str.contains(r"^\[\s*-?\d*\.\d")):
        return "vector"
    if header.endswith(":token_seq") or sample.str.contains(r"\||^\[.*\]$").any():
        return "tags"
    if is_mostly(as_numbers(sample).is_not_null()) and not header.endswith(":token"):
        is_named = header.endswith(":float") or re.search(_LIKE_A_NUMBER, plain_name(header))
        return "number" if is_named or _is_fraction(sample).any() else "category"
    is_prose = is_mostly(sample.str.contains(" ")) and sample.n_unique() > max(
        0.9 * len(sample), 50
    )
    return "text" if is_prose and cells.n_unique() > 0.5 * cells.count() else "category"


def _is_fraction(text: pl.Series) -> pl.Series:
    return text.str.contains(r"^-?\d*[.,]\d*[1-9]")


def _as_kind(cells: pl.Series, kind: str, header: str) -> pl.Series:
    is_list = isinstance(cells.dtype, pl.List)
    if kind in ("tags", "vector"):
        if not is_list:
            by_space = kind == "vector" or header.endswith(":token_seq")
            cells = cells.str.extract_all(r"[^\s\[\]|,;]+" if by_space else r"""[^\[\]|,;"']+""")
        if kind == "vector":
            floats = pl.element().cast(pl.Float32, strict=False)
            return cells.list.eval(pl.when(floats.is_finite()).then(floats))
        tag = pl.element().cast(pl.String).str.strip_chars()
        return cells.list.eval(tag.filter(tag != "").unique(maintain_order=True).head(MAX_TAGS))
    if is_list:
        return pl.repeat(None, len(cells), eager=True)
    if kind == "number":
        return as_numbers(cells).cast(pl.Float64)
    return without_decimals(cells) if kind == "category" else cells


def to_tensor(
    values: pl.Series,
    kind: str,
    is_clicked: pl.Series,
    known: Sequence[str | float],
    text_model: str,
) -> tuple[Tensor, list]:
    """With a row for each of ``values``, as ``DatasetInfo.item_features`` says; and its
    ``feature_values``, which go on from those ``known``. Only clicked items add to them, as
    nothing would train the others'."""
    if kind == "text":
        return _embedded(tuple(values), text_model), []
    if kind == "vector":
        is_filled = (values.list.len() > 0).fill_null(False)
        rows = values.filter(is_filled)
        vectors = torch.zeros(len(values), len(rows[0]) if len(rows) else 0)
        if len(rows):
            flat = rows.explode().to_numpy(writable=True)
            vectors[torch.from_numpy(is_filled.to_numpy(writable=True))] = torch.from_numpy(
                flat
            ).view(len(rows), -1)
        return vectors, []
    clicked = values.filter(is_clicked).drop_nulls()
    if kind == "number":
        if not known and len(clicked):
            known = np.unique(np.quantile(clicked, np.linspace(0, 1, KNOTS)).astype("f4")).tolist()
        return torch.from_numpy(values.cast(pl.Float32).to_numpy(writable=True)), list(known)

    counts = (clicked.explode() if kind == "tags" else clicked).drop_nulls().to_frame("value")
    counts = (
        counts.group_by("value", maintain_order=True)
        .len()
        .sort("len", descending=True, maintain_order=True)
    )
    vocabulary = list(dict.fromkeys([*known, *counts["value"]]))[:MAX_VALUES]

    def codes(cells: pl.Series) -> Tensor:
        index = cells.cast(pl.Enum(vocabulary), strict=False).to_physical().cast(pl.Int64)  # type: ignore[arg-type]
        return torch.from_numpy((index + 1).fill_null(0).to_numpy(writable=True))

    if kind == "category":
        return codes(values), vocabulary
    width = max(values.list.len().fill_null(0).to_numpy().max(), 1)
    columns = [codes(values.list.get(at, null_on_oob=True)) for at in range(width)]
    return torch.stack(columns, dim=1), vocabulary


@lru_cache(maxsize=4)  # For the jobs of a sweep.
def _embedded(texts: tuple[str | None, ...], model: str) -> Tensor:
    if find_spec("sentence_transformers") is None:
        raise SessgnnError.missing_extra("A text feature", "text")
    from sentence_transformers import SentenceTransformer

    distinct = list(dict.fromkeys(filter(None, texts)))
    try:
        encoder = SentenceTransformer(model)
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise SessgnnError(f"Cannot load data.text_model={model}: {cause}") from None
    vectors = torch.from_numpy(
        encoder.encode(["", *distinct], show_progress_bar=sys.stderr.isatty())
    ).float()
    vectors[0] = 0
    row_of = {text: row for row, text in enumerate(distinct, 1)}
    return vectors[[row_of.get(text or "", 0) for text in texts]]
