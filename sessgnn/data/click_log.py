import hashlib
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from sessgnn.data.examples import UNKNOWN, Examples
from sessgnn.data.known_sessions import KnownSessions
from sessgnn.data.report import Report
from sessgnn.errors import SessgnnError
from sessgnn.info import DatasetInfo
from sessgnn.transforms import SessionData

SPLITS = pl.Enum(["train", "valid", "test"])
_FITTED = ("train", "valid")


@dataclass(frozen=True)
class ClickLog:
    """Clicks in the user's own ids, split for training and testing.

    Attributes:
        clicks: Columns ``session`` and ``item`` (text), ``time`` (null where the source has none)
            and ``split``, in the order of ``SPLITS``. A session's clicks are adjacent and in
            order, and sessions are oldest first. Any other column holds numbers, and reaches the
            batches as a click column.
        min_prefix: The shortest prefix that makes an example.
        report: What was read and dropped on the way here.
    """

    clicks: pl.DataFrame
    min_prefix: int = 1
    report: Report = field(default_factory=Report)

    @classmethod
    def from_lists(
        cls, train: Sequence[Sequence[Any]], test: Sequence[Sequence[Any]], min_prefix: int = 1
    ) -> "ClickLog":
        """From sessions given as lists of ids, oldest first. Sessions are numbered from 0."""
        items = pl.Series(list(chain(*train, *test)))
        lengths = np.fromiter(map(len, chain(train, test)), dtype=np.int64)
        return cls.from_flat(items, lengths, len(train), min_prefix)

    @classmethod
    def from_flat(
        cls, items: pl.Series, lengths: np.ndarray, train_sessions: int, min_prefix: int = 1
    ) -> "ClickLog":
        """From sessions laid end to end, of which the first so many train and the rest test."""
        session = np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths)
        is_train = pl.col("session") < train_sessions
        clicks = pl.DataFrame({"session": session, "item": items}).select(
            pl.col("session", "item").cast(pl.String),
            time=pl.lit(None, dtype=pl.Datetime("us")),
            split=pl.when(is_train).then(pl.lit("train", SPLITS)).otherwise(pl.lit("test", SPLITS)),
        )
        return cls(clicks, min_prefix, Report(rows=clicks.height))

    def hold_out(self, fraction: float) -> "ClickLog":
        """Moves that share of the training sessions, the latest, to the split ``valid``, unless
        the log came with its own. With 0, all sessions but the test's train."""
        if bool(fraction) == bool(self._rows("valid").height):
            return self
        train_rows = fitted_rows = self._rows(*_FITTED).height
        clicks = self.clicks
        if fraction:
            lengths = self._lengths("train")
            held = max(round(lengths.numel() * fraction), 1)
            if held >= lengths.numel():
                raise SessgnnError(
                    f"Holding out {held} of {lengths.numel()} training sessions leaves none to "
                    "train on. Lower protocol.valid_fraction, or use protocol=full."
                )
            train_rows = int(lengths[:-held].sum())
        counts = [train_rows, fitted_rows - train_rows, clicks.height - fitted_rows]
        split = SPLITS.categories.cast(SPLITS).gather(
            np.repeat(np.arange(3, dtype=np.uint32), counts)
        )
        moved = self._with(split=split)
        vars(moved).update(fingerprint=self.fingerprint)
        return moved

    def with_ids(self, renamed: dict[str, str]) -> "ClickLog":
        return self._with(item=pl.col("item").replace(renamed)) if renamed else self

    def _with(self, **columns: pl.Expr | pl.Series) -> "ClickLog":
        changed = replace(self, clicks=self.clicks.with_columns(**columns))
        # Its sessions are the same, and two files may give adjacent sessions one id.
        vars(changed).update(_opens=self._opens)
        return changed

    def all_in(self, split: str) -> "ClickLog":
        return self._with(split=pl.lit(split, SPLITS))

    def info(self) -> DatasetInfo:
        """Of the split ``train``. Its items, in order of first click, are a model's catalogue."""
        time = self._rows("train")["time"]
        period: Any = (time.min(), time.max()) if time.count() else None
        item_ids, popularity = self._counts["item"].to_list(), _to_tensor(self._counts["len"])
        return DatasetInfo(item_ids, popularity, period=period)

    def sessions(self, split: str, item_ids: Sequence[str]) -> SessionData:
        """A split's sessions, each item coded by its index in ``item_ids``."""
        rows = self._rows(split)
        codes = rows["item"].cast(pl.Enum(item_ids), strict=False).to_physical()
        clicks = _to_tensor(codes.cast(pl.Int64).fill_null(UNKNOWN))
        columns = {
            column.name: torch.from_numpy(column.to_numpy(writable=True))
            for column in rows.drop("session", "item", "time", "split")
        }
        return SessionData(clicks=clicks, length=self._lengths(split), **columns)

    def examples(self, split: str, item_ids: Sequence[str]) -> Examples:
        return Examples.from_sessions(
            min_prefix=self.min_prefix, **self.sessions(split, item_ids).to_dict()
        )

    @property
    def has_times(self) -> bool:
        return not self.clicks["time"].has_nulls()

    def known_sessions(self) -> KnownSessions | None:
        """Those that a model trains or validates on. None if there are no times to tell them by."""
        return KnownSessions.of(self._numbered(*_FITTED)) if self.has_times else None

    def unknown_to(self, known: KnownSessions, catalogue: Sequence[str], whole: bool) -> "ClickLog":
        """With ``whole``, every session that is not ``known`` as the test, and no training. Else
        the same log, less its known test sessions."""
        start = 0 if whole else self._span("test")[0]
        numbered = self._numbered("train" if whole else "test", "test")
        is_known = known.rows_in(numbered, catalogue)
        if len(is_known) and is_known.all():
            raise SessgnnError(
                f"The model trained or validated on all {numbered['number'].n_unique():,} sessions "
                "here, so a score would measure only memory. Give a log of later sessions."
            )
        report = deepcopy(self.report)
        tested = report.keep(self.clicks[start:], ~is_known, "session_in_training")
        clicks = pl.concat([self.clicks[:start], tested.with_columns(split=pl.lit("test", SPLITS))])
        return replace(self, clicks=clicks, report=report)

    def _numbered(self, *splits: str) -> pl.DataFrame:
        lengths = self._lengths(*splits).numpy()
        number = np.repeat(np.arange(len(lengths)), lengths)
        return self._rows(*splits).select("item", tick=pl.col("time").dt.epoch("us"), number=number)

    def describe(self, split: str) -> pl.DataFrame:
        """A row for each of ``examples(split)``: its ``session``, counted from 0; the ``length`` of
        its prefix; whether its target is a ``repeat``; and that target's ``popularity``, in clicks
        of the split ``train``."""
        lengths = self._lengths(split).numpy()
        session = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
        length = np.arange(len(session)) - np.repeat(lengths.cumsum() - lengths, lengths)
        return (
            self._rows(split)
            .select("item", session=session, length=length.astype(np.int32))
            .with_columns(repeat=~pl.struct("session", "item").is_first_distinct())
            .filter(pl.col("length") >= self.min_prefix)
            .join(self._counts, on="item", how="left", maintain_order="left")
            .select("session", "length", "repeat", popularity=pl.col("len").fill_null(0))
        )

    def stats(self) -> dict[str, Any]:
        """Counts that identify the data. Validation counts as training, under any protocol."""
        lengths = self._lengths(*_FITTED)
        examples = self._count_examples(lengths)
        # Counting 64-bit hashes is several times as fast as counting text.
        hashes = self._rows(*_FITTED)["item"].hash().to_numpy()
        return {
            "items": len(hashes) - _count_duplicates(hashes),
            "train_sessions": lengths.numel(),
            "train_examples": examples,
            "test_examples": self._count_examples(self._lengths("test")),
            "rows": self.report.rows,
            "dropped": self.report.dropped,
            "repeat_share": self._count_repeats(hashes, lengths.numpy()) / max(examples, 1),
            "tied_share": self.report.tied / max(self.report.rows, 1),
            "fingerprint": self.fingerprint,
        }

    @cached_property
    def fingerprint(self) -> str:
        """Covers what shapes the examples; session ids and times do not."""
        digest = hashlib.sha256(f"{self.min_prefix}".encode())
        for splits in (_FITTED, ("test",)):
            items = self._rows(*splits)["item"]
            for numbers in (self._lengths(*splits), _to_tensor(items.str.len_bytes())):
                digest.update(f":{numbers.numel()}:".encode())
                digest.update(numbers.numpy().astype("<i8", copy=False).data)
            digest.update(items.str.join("").cast(pl.Binary).item())
        return digest.hexdigest()[:16]

    @cached_property
    def _counts(self) -> pl.DataFrame:
        return self._rows("train").group_by("item", maintain_order=True).len()

    @cached_property
    def _opens(self) -> np.ndarray:
        """The first row of each session."""
        changed = (pl.col(name).ne_missing(pl.col(name).shift()) for name in ("session", "split"))
        return (
            self.clicks.select(pl.any_horizontal(changed))
            .to_series()
            .arg_true()
            .to_numpy()
            .astype(np.int64)
        )

    def _span(self, *splits: str) -> tuple[int, int]:
        order = SPLITS.categories.to_list()
        code = self.clicks["split"].to_physical()
        start = code.search_sorted(order.index(splits[0]), side="left")
        return start, code.search_sorted(order.index(splits[-1]), side="right")

    def _rows(self, *splits: str) -> pl.DataFrame:
        return self.clicks[slice(*self._span(*splits))]

    def _lengths(self, *splits: str) -> Tensor:
        start, stop = self._span(*splits)
        opens = self._opens[slice(*self._opens.searchsorted([start, stop]))]
        return torch.from_numpy(np.diff(opens, append=stop))

    def _count_examples(self, lengths: Tensor) -> int:
        return int((lengths - self.min_prefix).clamp(min=0).sum())

    def _count_repeats(self, hashes: np.ndarray, lengths: np.ndarray) -> int:
        """Training examples whose target is in their prefix."""
        keys = np.repeat(np.arange(len(lengths), dtype=np.uint64), lengths)
        keys += hashes
        starts = lengths.cumsum() - lengths
        leading = np.concatenate([starts[lengths > step] + step for step in range(self.min_prefix)])
        return _count_duplicates(keys) - _count_duplicates(keys[leading])


def _count_duplicates(keys: np.ndarray) -> int:
    keys = np.sort(keys)
    return int((keys[1:] == keys[:-1]).sum())


def _to_tensor(column: pl.Series) -> Tensor:
    return torch.from_numpy(column.cast(pl.Int64).to_numpy(writable=True))
