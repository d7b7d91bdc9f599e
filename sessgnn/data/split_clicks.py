import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
import torch
from torch import Tensor

from sessgnn.data.ids import Catalogue
from sessgnn.data.report import Report
from sessgnn.data.side import SideInformation
from sessgnn.errors import SessgnnError

SPLITS = pl.Enum(["train", "valid", "test"])
FITTED = ("train", "valid")


@dataclass(frozen=True)
class SplitClicks:
    """Clicks in the user's own ids, split for training and testing.

    Attributes:
        clicks: Columns ``session`` and ``item`` (text), ``time`` (null where the source has none)
            and ``split``, in the order of ``SPLITS``. A session's clicks are adjacent and in
            order, and sessions are oldest first. It may have ``event``, in lower case, and
            items' features. Any other column holds numbers, and reaches the batches.
        min_prefix: The shortest prefix that makes an example.
        report: What was read and dropped on the way here.
        side: Its features.
        target_events: Only clicks of these event types are targets. Empty if all are.
    """

    clicks: pl.DataFrame
    min_prefix: int = 1
    report: Report = field(default_factory=Report)
    side: SideInformation = field(default_factory=SideInformation)
    target_events: tuple[str, ...] = ()

    def hold_out(self, fraction: float) -> Self:
        """Moves that share of the training sessions, the latest, to the split ``valid``, unless
        the log came with its own. With 0, all sessions but the test's train."""
        if bool(fraction) == bool(self._rows("valid").height):
            return self
        train_rows = fitted_rows = self._rows(*FITTED).height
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
        moved = self._with(split=_split_column(counts))
        vars(moved).update(fingerprint=self.fingerprint)
        return moved

    def testing_on_latest(self, examples: int) -> Self | None:
        """The split ``train`` alone, whose latest sessions test: as few as give so many examples.
        None if that leaves no example to train on."""
        targets, rows = np.flatnonzero(self._is_target("train")), self._rows("train")
        cut = self._opens[self._opens.searchsorted(targets[-examples], side="right") - 1]
        if cut <= targets[0]:
            return None
        split = _split_column([cut, 0, rows.height - cut])
        inner = replace(self, clicks=rows.with_columns(split=split))
        vars(inner).update(_opens=self._opens[self._opens < rows.height])
        return inner

    def all_in(self, split: str) -> Self:
        return self._with(split=pl.lit(split, SPLITS))

    def training_on(self, is_moved: pl.Series) -> Self:
        """With those clicks, of whole sessions, in the split ``train``. If that leaves nothing to
        validate on, the earlier half of the test does."""
        split = pl.when(is_moved).then(pl.lit("train", SPLITS)).otherwise("split")
        clicks = self.clicks.with_columns(split=split).sort("split", maintain_order=True)
        moved = replace(self, clicks=clicks)
        if self._rows("valid").is_empty() or moved._rows("valid").height:
            return moved
        if len(lengths := moved._lengths("test")) < 2:
            raise SessgnnError(
                "The model has met all the latest sessions, so none is left to validate on. Give "
                "a log with newer clicks, or use protocol=full."
            )
        first = moved._span("test")[0]
        is_valid = pl.int_range(pl.len()).is_between(
            first, first + int(lengths[: len(lengths) // 2].sum()), "left"
        )
        return moved._with(split=pl.when(is_valid).then(pl.lit("valid", SPLITS)).otherwise("split"))

    def with_side(self, side: SideInformation, target_events: tuple[str, ...]) -> Self:
        changed = replace(self, side=side, target_events=target_events)
        kept = ["_opens", *["fingerprint"] * (target_events == self.target_events)]
        vars(changed).update({key: vars(self)[key] for key in kept if key in vars(self)})
        return changed

    def spelled_as(self, catalogue: Catalogue) -> Self:
        ids = catalogue.respell(before := self.clicks["item"])
        return self if ids is before else self._with(item=ids)

    @property
    def has_times(self) -> bool:
        return not self.clicks["time"].has_nulls()

    @cached_property
    def fingerprint(self) -> str:
        """Covers what shapes the examples; session ids, times and features do not."""
        digest = hashlib.sha256(f"{self.min_prefix}".encode())
        for splits in (FITTED, ("test",)):
            items = self._rows(*splits)["item"]
            for numbers in (self._lengths(*splits), items.str.len_bytes()):
                digest.update(f":{len(numbers)}:".encode())
                digest.update(np.asarray(numbers).astype("<i8", copy=False).data)
            digest.update(items.str.join("").cast(pl.Binary).item())
        if self.target_events:
            digest.update(np.packbits(self._is_target("train", "test")).data)
        return digest.hexdigest()[:16]

    def _with(self, **columns: pl.Expr | pl.Series) -> Self:
        changed = replace(self, clicks=self.clicks.with_columns(**columns))
        # Its sessions are the same, and two files may give adjacent sessions one id.
        vars(changed).update(_opens=self._opens)
        return changed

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

    def _positions(self, *splits: str) -> np.ndarray:
        lengths = self._lengths(*splits).numpy()
        return np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)

    def _is_target(self, *splits: str) -> np.ndarray:
        is_target = self._positions(*splits) >= self.min_prefix
        if self.target_events:
            is_target &= self._rows(*splits)["event"].is_in(self.target_events).to_numpy()
        return is_target

    def _numbered(self, *splits: str) -> pl.DataFrame:
        lengths = self._lengths(*splits).numpy()
        number = np.repeat(np.arange(len(lengths)), lengths)
        return self._rows(*splits).select("item", tick=pl.col("time").dt.epoch("us"), number=number)


def _split_column(counts: list[int]) -> pl.Series:
    """So many rows of each split."""
    return SPLITS.categories.cast(SPLITS).gather(np.repeat(np.arange(3, dtype=np.uint32), counts))
