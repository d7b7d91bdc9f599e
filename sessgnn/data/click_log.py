import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl
import torch
from torch import Tensor
from torch_geometric.data import Data

from sessgnn.data.examples import UNKNOWN, Examples
from sessgnn.errors import SessgnnError


@dataclass(frozen=True)
class ClickLog:
    """Clicks in the user's own ids, split into training and test.

    Attributes:
        clicks: Columns ``session`` and ``item`` (text), ``time`` (null where the source has none)
            and ``split``. A session's clicks are adjacent and in order; sessions are oldest first.
        min_prefix: The shortest prefix that makes an example.
        dropped: How many clicks each filter removed.
    """

    clicks: pl.DataFrame
    min_prefix: int = 1
    dropped: dict[str, int] = field(default_factory=dict)

    @classmethod
    def from_lists(
        cls, train: Sequence[Sequence[Any]], test: Sequence[Sequence[Any]], min_prefix: int = 1
    ) -> "ClickLog":
        """From sessions given as lists of ids, oldest first. Sessions are numbered from 0."""
        clicks = (
            pl.DataFrame({"item": [*train, *test]})
            .with_row_index("session")
            .explode("item")
            .select(
                pl.col("session").cast(pl.String),
                pl.col("item").cast(pl.String),
                time=pl.lit(None, dtype=pl.Datetime("us")),
                split=pl.when(pl.col("session") < len(train))
                .then(pl.lit("train"))
                .otherwise(pl.lit("test")),
            )
        )
        return cls(clicks, min_prefix)

    def hold_out(self, fraction: float) -> "ClickLog":
        """Moves that share of the training sessions, the latest, to the split ``valid``."""
        if fraction == 0:
            return self
        lengths = self._lengths("train")
        held = max(round(lengths.numel() * fraction), 1)
        if held >= lengths.numel():
            raise SessgnnError(
                f"Holding out {held} of {lengths.numel()} training sessions leaves none to train "
                "on. Lower protocol.valid_fraction, or use protocol=full."
            )
        is_train = pl.col("split") == "train"
        is_held = is_train & (is_train.cum_sum() > int(lengths[:-held].sum()))
        split = pl.when(is_held).then(pl.lit("valid")).otherwise("split")
        return ClickLog(self.clicks.with_columns(split=split), self.min_prefix, self.dropped)

    def popularity(self) -> tuple[list[str], Tensor]:
        """The items of the split ``train``, in order of first click, and their click counts.

        This is a model's catalogue: no validation or test click has any bearing on it.
        """
        counts = self._rows("train").group_by("item", maintain_order=True).len()
        return counts["item"].to_list(), _to_tensor(counts["len"])

    def sessions(self, split: str, item_ids: Sequence[str]) -> Data:
        """A split as ``Data(clicks, length)``, each item coded by its place in ``item_ids``."""
        codes = self._rows(split)["item"].cast(pl.Enum(item_ids), strict=False).to_physical()
        clicks = _to_tensor(codes.cast(pl.Int64).fill_null(UNKNOWN))
        return Data(clicks=clicks, length=self._lengths(split))

    def examples(self, split: str, item_ids: Sequence[str]) -> Examples:
        sessions = self.sessions(split, item_ids)
        return Examples.from_sessions(sessions.clicks, sessions.length, self.min_prefix)

    def stats(self) -> dict[str, Any]:
        """Counts that identify the data. Validation counts as training, under any protocol."""
        train_lengths = self._lengths("train", "valid")
        return {
            "items": self._rows("train", "valid")["item"].n_unique(),
            "train_sessions": train_lengths.numel(),
            "train_examples": self._count_examples(train_lengths),
            "test_examples": self._count_examples(self._lengths("test")),
            "dropped": self.dropped,
            "fingerprint": self._fingerprint(),
        }

    def _rows(self, *splits: str) -> pl.DataFrame:
        return self.clicks.filter(pl.col("split").is_in(splits))

    def _lengths(self, *splits: str) -> Tensor:
        return _to_tensor(self._rows(*splits)["session"].rle().struct.field("len"))

    def _count_examples(self, lengths: Tensor) -> int:
        return int((lengths - self.min_prefix).clamp(min=0).sum())

    def _fingerprint(self) -> str:
        """Covers what shapes the examples; session ids and times do not."""
        digest = hashlib.sha256(f"{self.min_prefix}".encode())
        for splits in (("train", "valid"), ("test",)):
            items = self._rows(*splits)["item"]
            for numbers in (self._lengths(*splits), _to_tensor(items.str.len_bytes())):
                digest.update(f":{numbers.numel()}:".encode())
                digest.update(numbers.numpy().astype("<i8").tobytes())
            digest.update(items.str.join("").item().encode())
        return digest.hexdigest()[:16]


def _to_tensor(column: pl.Series) -> Tensor:
    return torch.from_numpy(column.cast(pl.Int64).to_numpy(writable=True))
