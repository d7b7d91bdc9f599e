"""Puts rows in order, as sessions. It sorts whole numbers in NumPy, which is far faster than
sorting the frame."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Arrangement:
    """Each session's clicks adjacent and in order, and sessions in the order in which they start.

    Attributes:
        rows: Each click's index among the rows that were arranged.
        lengths: Of each session.
        tick: Each click's time, if there are any.
        is_tied: Whether nothing but the file's order puts a click after the one before it.
        ids: Of each session.
    """

    rows: np.ndarray
    lengths: np.ndarray
    tick: np.ndarray | None
    is_tied: np.ndarray
    ids: pl.Series

    @cached_property
    def starts(self) -> np.ndarray:
        return self.lengths.cumsum() - self.lengths

    @cached_property
    def number(self) -> np.ndarray:
        """Each click's session."""
        return np.repeat(np.arange(len(self.lengths), dtype=np.uint32), self.lengths)

    @cached_property
    def spans(self) -> np.ndarray:
        """From each session's first click to its last."""
        if self.tick is None:
            return np.zeros_like(self.lengths)
        return self.tick[self.starts + self.lengths - 1] - self.tick[self.starts]


def arrange(clicks: pl.DataFrame, gap_minutes: float) -> Arrangement:
    keys = [role for role in ("time", "order") if role in clicks.columns]
    owners = [role for role in ("user", "session") if role in clicks.columns]
    owner = clicks[owners[0]] if len(owners) == 1 else clicks["user"] + "/" + clicks["session"]
    # Its first row codes an owner: quick to find, and sorting by it keeps nearby rows nearby.
    # Among ten million owners, two share a 64-bit hash in one log of 400,000.
    indexed = owner.hash().to_frame("owner").with_row_index()
    code = indexed.select(pl.col("index").first().over("owner")).to_series().to_numpy()

    # Stable throughout, so that ties keep the order of the file.
    if keys[1:] or (keys and not clicks[keys[0]].is_sorted()):
        by_time = clicks.select(pl.arg_sort_by(keys, maintain_order=True)).to_series().to_numpy()
        order, opens = _group(code[by_time])
        order = by_time[order]
    else:
        order, opens = _group(code)
    first_of_owner = opens.copy()
    tick = clicks["time"].to_numpy()[order] if "time" in keys else None
    is_tied = ~opens & bool(keys)
    if tick is not None:
        pause = np.diff(tick)
        if "session" not in owners:
            opens[1:] |= pause > gap_minutes * 60e6
        is_tied[1:] &= pause == 0
    if "order" in keys:
        is_tied[1:] &= np.diff(clicks["order"].to_numpy()[order]) == 0

    starts = np.flatnonzero(opens)
    oldest_first = order[starts].argsort()
    if tick is not None:
        oldest_first = oldest_first[tick[starts][oldest_first].argsort(kind="stable")]
    ids = owner.gather(order[starts][oldest_first])
    if "session" not in owners:
        visit = np.arange(len(starts))
        visit -= np.maximum.accumulate(np.where(first_of_owner[starts], visit, 0))
        ids = ids + "/" + pl.Series(visit[oldest_first] + 1).cast(pl.String)

    lengths = np.diff(starts, append=len(order))[oldest_first]
    if np.any(oldest_first[1:] < oldest_first[:-1]):
        moved = np.repeat(starts[oldest_first] - lengths.cumsum() + lengths, lengths)
        moved += np.arange(len(order))
        order, is_tied, tick = order[moved], is_tied[moved], None if tick is None else tick[moved]
    return Arrangement(order, lengths, tick, is_tied, ids)


def _group(code: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The stable order that brings equal codes together, and where each group opens in it."""
    packed = code.astype(np.int64)
    packed <<= 32
    packed |= np.arange(len(code), dtype=np.uint32)
    packed.sort()
    order = packed.astype(np.uint32)
    packed >>= 32
    return order, np.concatenate([[True], packed[1:] != packed[:-1]])
