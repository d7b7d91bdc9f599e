"""One rule for ids, whatever the format: they are text, without padding. A column of whole numbers
that are all written as floats is integers."""

import re
from collections.abc import Sequence
from functools import cached_property

import polars as pl

_AS_FLOAT = r"^(-?\d+)[.,]0+$"


def as_text(cells: pl.Series) -> pl.Series:
    """Bytes that are no text become hexadecimal, and 16 of them a UUID."""
    if cells.dtype == pl.Binary:
        try:
            text = cells.cast(pl.String)
            if not text.str.contains(r"[\x00-\x08]").any():
                return text
        except pl.exceptions.PolarsError:
            pass
        return cells.bin.encode("hex").str.replace(
            r"^(.{8})(.{4})(.{4})(.{4})(.{12})$", "$1-$2-$3-$4-$5"
        )
    return (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)


def without_decimals(ids: pl.Series) -> pl.Series:
    """``1001`` for ``1001.0``, if that is how every id of the column is written."""
    for part in (ids.head(100), ids):
        if not (part.str.contains(_AS_FLOAT) | (part == "")).all():
            return ids
    return ids.str.replace(_AS_FLOAT, "$1")


class Catalogue:
    """Finds a model's items by id. An id that it lacks as typed is looked up without its padding
    and decimals, so a model that learned ``1001.0`` knows ``1001``, and the other way round."""

    def __init__(self, item_ids: Sequence[str]) -> None:
        self._index_of = {item: index for index, item in enumerate(item_ids)}

    def __len__(self) -> int:
        return len(self._index_of)

    def __contains__(self, item: str) -> bool:
        return self.index_of(item) is not None

    def index_of(self, item: str) -> int | None:
        if (index := self._index_of.get(item)) is not None:
            return index
        plain = _plain(item)
        return self._index_of.get(plain, self._respelled.get(plain))

    def respell(self, ids: pl.Series) -> pl.Series:
        """With each id that the model knows spelled as the model does."""
        item_ids = list(self._index_of)
        found = {item: self.index_of(item) for item in set(ids.unique()).difference(item_ids)}
        renamed = {item: item_ids[index] for item, index in found.items() if index is not None}
        return ids.replace(renamed) if renamed else ids

    @cached_property
    def _respelled(self) -> dict[str, int]:
        ids = pl.Series(list(self._index_of), dtype=pl.String)
        plain = ids.str.strip_chars().str.replace(_AS_FLOAT, "$1")
        indices = (plain != ids).arg_true()
        return dict(zip(plain.gather(indices), indices, strict=True))


def _plain(item: str) -> str:
    return re.sub(_AS_FLOAT, r"\1", item.strip())
