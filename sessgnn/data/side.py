"""What a log knows beside its items' ids, and how that becomes a ``DatasetInfo``."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import polars as pl
import torch
import torch.nn.functional as F
from torch import Tensor

from sessgnn.data.ids import Catalogue
from sessgnn.data.item_features import to_tensor
from sessgnn.errors import SessgnnError
from sessgnn.info import DatasetInfo

ITEM_COLUMN = "item."
"""Starts the name of a click's column that is a feature of its item."""


@dataclass(frozen=True)
class SideInformation:
    """Features of items and of clicks.

    Attributes:
        kinds: Of each item feature, by name.
        items: The column ``item`` and one for each feature. None if the clicks hold them.
        adds_items: Those ``items`` are in the catalogue, clicked or not.
        text_model: Turns text into vectors.
        click_features: Any of ``event`` and ``gap``.
    """

    kinds: dict[str, str] = field(default_factory=dict)
    items: pl.DataFrame | None = None
    adds_items: bool = False
    text_model: str = ""
    click_features: tuple[str, ...] = ()

    def digest(self, clicks: pl.DataFrame) -> str | None:
        """Of all that reaches a model, if there is anything."""
        used = {"event": "event", "gap": "time"}
        columns = [used[name] for name in self.click_features]
        columns += [name for name in clicks.columns if name.startswith(ITEM_COLUMN)]
        frames = [frame for frame in (self.items, clicks.select(columns)) if frame is not None]
        if not any(frame.width for frame in frames):
            return None
        digest = hashlib.sha256()
        for frame in frames:
            for part in frame.iter_slices(100_000):
                digest.update(part.write_ndjson().encode())
        return digest.hexdigest()[:8]

    def describe(
        self, train: pl.DataFrame, counts: pl.DataFrame, earlier: DatasetInfo | None
    ) -> dict[str, Any]:
        """Fields of a ``DatasetInfo``, from the clicks that ``train`` and each item's ``counts``.
        An ``earlier`` model's items, values and event types stay. Items with no click come last."""
        table = self.items
        if table is None and self.kinds:
            latest = (
                pl.col(ITEM_COLUMN + name).drop_nulls().last().alias(name) for name in self.kinds
            )
            table = train.group_by("item").agg(latest)
        listed = [pl.Series(earlier.item_ids if earlier else [], dtype=pl.String), counts["item"]]
        if table is not None and earlier is not None:
            table = table.with_columns(Catalogue(earlier.item_ids).respell(table["item"]))
        listed += [table["item"]] if table is not None and self.adds_items else []
        items = pl.concat(listed).unique(maintain_order=True).to_frame("item")
        items = items.join(counts, on="item", how="left", maintain_order="left").fill_null(0)
        items = items.with_row_index("earlier").sort(pl.col("len") == 0, maintain_order=True)

        fields: dict[str, Any] = {"item_features": {}, "feature_values": {}}
        if table is not None:
            table = table.unique("item", keep="last").with_columns(pl.lit(True).alias("\0"))
            rows = items.select("item").join(table, on="item", how="left", maintain_order="left")
        for name, kind in self.kinds.items():
            known = earlier.feature_values.get(name, []) if earlier else []
            tensor, values = to_tensor(rows[name], kind, items["len"] > 0, known, self.text_model)
            if earlier is not None:
                keeps = (items["earlier"] < earlier.num_items) & rows["\0"].is_null()
                tensor = _with_earlier(name, tensor, earlier, items["earlier"], keeps)
            fields["item_features"][name], fields["feature_values"][name] = tensor, values

        events = list(earlier.event_types) if earlier else []
        if "event" in self.click_features:
            events += train["event"].unique(maintain_order=True).to_list()
        return fields | {
            "item_ids": items["item"].to_list(),
            "popularity": torch.from_numpy(items["len"].cast(pl.Int64).to_numpy(writable=True)),
            "event_types": tuple(dict.fromkeys(events)),
            "click_features": self.click_features,
        }


def _with_earlier(
    name: str, tensor: Tensor, earlier: DatasetInfo, index: pl.Series, keeps: pl.Series
) -> Tensor:
    """Items that today's table lacks keep the feature that they had."""
    before = earlier.item_features[name]
    if before.dim() == tensor.dim() == 2 and not (before.is_floating_point() and tensor.size(1)):
        width = max(before.size(1), tensor.size(1))
        before, tensor = (F.pad(part, (0, width - part.size(1))) for part in (before, tensor))
    if (before.dtype, before.shape[1:]) != (tensor.dtype, tensor.shape[1:]):
        raise SessgnnError(f"The feature {name!r} is of another kind or width than the model's.")
    rows = torch.from_numpy(keeps.arg_true().cast(pl.Int64).to_numpy(writable=True))
    source = torch.from_numpy(index.filter(keeps).cast(pl.Int64).to_numpy(writable=True))
    return tensor.index_copy(0, rows, before[source])


def click_columns(
    info: DatasetInfo, length: Tensor, events: pl.Series | None, tick: pl.Series | None
) -> dict[str, Tensor]:
    """The columns that ``info`` asks for, of sessions laid end to end, as far as they are given.
    ``event`` is an index into ``info.event_types``, and ``gap`` the seconds since the click
    before. Either is -1 where it is not known."""
    columns = {}
    if "event" in info.click_features and events is not None:
        codes = events.str.to_lowercase().cast(pl.Enum(info.event_types), strict=False)
        codes = codes.to_physical().cast(pl.Int64).fill_null(-1)
        columns["event"] = torch.from_numpy(codes.to_numpy(writable=True))
    if "gap" in info.click_features and tick is not None:
        seconds = (tick.diff() / 1e6).cast(pl.Float32).fill_null(-1)
        columns["gap"] = torch.from_numpy(seconds.to_numpy(writable=True))
        columns["gap"][(length.cumsum(0) - length)[length > 0]] = -1
    return columns
