"""What a run with ``init=`` takes over from a saved model."""

from dataclasses import dataclass

import polars as pl
import torch
from torch import Tensor
from torch.nn import Parameter

from sessgnn.data import ClickLog
from sessgnn.data.ids import Catalogue
from sessgnn.data.known_sessions import KnownSessions, Openings
from sessgnn.errors import SessgnnError
from sessgnn.info import DatasetInfo
from sessgnn.models import Model
from sessgnn.models.state import Tensors, adopt_buffers
from sessgnn.training.anchor import Anchor
from sessgnn.transforms import SessionData


@dataclass(frozen=True)
class Prior:
    """A saved model's ``state`` and ``info``, and the sessions that it is ``known`` to have met."""

    state: Tensors
    info: DatasetInfo
    known: KnownSessions | None
    openings: Openings | None

    def adapt(self, log: ClickLog) -> ClickLog:
        """In the model's spelling, and with no session that it has met left to validate or test."""
        had = (list(self.info.item_features), sorted(self.info.click_features))
        if (list(log.side.kinds), sorted(log.side.click_features)) != had:
            raise SessgnnError(
                f"The model in init= needs data.item_features=[{','.join(had[0])}] and "
                f"data.click_features=[{','.join(had[1])}], as it was trained with."
            )
        log = log.spelled_as(Catalogue(self.info.item_ids))
        is_held = log.clicks["split"] != "train"
        if self.known is not None and log.has_times:
            is_moved = is_held & log.known_clicks(self.known, self.info.item_ids)
            log = log.training_on(is_moved) if is_moved.any() else log
        elif self._is_within(log.clicks) and not self._is_within(log.clicks.filter(~is_held)):
            raise SessgnnError(
                "The model in init= trained on sessions that would validate or test here, and it "
                "cannot tell which. Give it only the new clicks, or use protocol=full "
                "data.test_days=0."
            )
        if self.openings is not None:
            log.refuse_repeats(self.openings)
        return log

    def is_covered_by(self, log: ClickLog) -> bool:
        """Whether the split ``train`` has all that the model trained on, or only newer clicks."""
        train = log.clicks["split"] == "train"
        if self.known is not None and log.has_times:
            train &= log.known_clicks(self.known, self.info.item_ids)
        return self._is_within(log.clicks.filter(train))

    def info_of(self, log: ClickLog) -> DatasetInfo:
        return log.info(self.info, None if self.is_covered_by(log) else self._counted(log))

    def start(self, model: Model, info: DatasetInfo, log: ClickLog, sessions: SessionData) -> None:
        """Gives ``model`` the earlier weights, and brings its counts and graphs up to date."""
        rows, is_whole = self._rows_in(info), self.is_covered_by(log)
        # In an unchanged catalogue, a tensor could be as long as it by chance.
        has_changed = not torch.equal(rows, torch.arange(info.num_items))
        weights = dict(model.named_parameters(remove_duplicate=False))
        for name, now in {**dict(model.named_buffers()), **weights}.items():
            before, is_weight = self.state.get(name), name in weights
            sizes = None if before is None else (before.shape[:1], now.shape[:1])
            is_by_item = has_changed and sizes == ((len(rows),), (info.num_items,))
            if before is not None and not is_weight and now.numel() == 0:
                adopt_buffers(model, {name: before.clone()})  # Observing gives it its size.
            elif (
                before is None
                or before.shape[1:] != now.shape[1:]
                or before.shape[:1] > now.shape[:1]
            ):
                if is_weight:
                    raise SessgnnError(
                        f"The model in init= does not fit this one, in {name}. Leave the model's "
                        "options as they were."
                    )
            elif is_weight or (before.shape == now.shape and not is_by_item):
                _copy(now, before, rows if is_by_item else None)
        try:
            if is_whole:
                model.observe(sessions)
            else:
                model.observe_more(self._unmet(log, sessions), info)
        except NotImplementedError:
            raise SessgnnError(
                "This model keeps counts or a graph of all its sessions, which new clicks alone "
                "cannot bring up to date. Give init= a log of all the clicks, old and new."
            ) from None

    def anchor(self, tables: list[Parameter], info: DatasetInfo, log: ClickLog) -> Anchor:
        earlier = torch.zeros_like(info.popularity)
        earlier[self._rows_in(info)] = self.info.popularity
        return Anchor(tables, earlier, info.popularity, self.is_covered_by(log))

    def _counted(self, log: ClickLog) -> pl.Series:
        """Whether each training click is of a session that the model is known to have met."""
        is_train = log.clicks["split"] == "train"
        if self.known is None or not log.has_times:
            return ~is_train.filter(is_train)
        return log.known_clicks(self.known, self.info.item_ids).filter(is_train)

    def _unmet(self, log: ClickLog, sessions: SessionData) -> SessionData:
        is_new = ~torch.from_numpy(self._counted(log).to_numpy(writable=True))
        return sessions.select_sessions(is_new[sessions.length.cumsum(0) - 1].nonzero().squeeze(1))

    def _rows_in(self, info: DatasetInfo) -> Tensor:
        index_of = {item: index for index, item in enumerate(info.item_ids)}
        return torch.tensor([index_of[item] for item in self.info.item_ids])

    def _is_within(self, clicks: pl.DataFrame) -> bool:
        counts = dict(clicks["item"].value_counts().rows())
        found = torch.tensor([counts.get(item, 0) for item in self.info.item_ids])
        # Not quite all, as another cut-off or filter may have dropped a few.
        return bool(found.minimum(self.info.popularity).sum() >= 0.99 * self.info.popularity.sum())


@torch.no_grad()
def _copy(now: Tensor, before: Tensor, rows: Tensor | None) -> None:
    """A table of a feature's values grows at its end."""
    if rows is not None:
        now[rows] = before
    else:
        (now[: len(before)] if now.dim() else now).copy_(before)
