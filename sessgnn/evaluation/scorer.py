from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Protocol

import torch
from torch import Tensor
from torch_geometric.data import Data

from sessgnn.compute import Encoding, add_bonus_, inner_products
from sessgnn.errors import SessgnnError
from sessgnn.models import SessionModel

BatchScores = Callable[[slice | Tensor], Tensor]
"""Gives one batch's ``[B, C]`` scores for a slice of the catalogue, or for an index into it. The
caller may overwrite them."""


def refuse_nan(scores: Tensor) -> None:
    if scores.isnan().any():
        raise SessgnnError("The model gave NaN scores, so its ranking has no meaning.")


class Scorer(Protocol):
    """All that evaluation and recommendation know of a model."""

    def __call__(self, sessions: Data) -> BatchScores:
        """Takes ``Data(clicks, length)``, in which every session has a click."""


class ModelScorer:
    """Scores with an encoder, in fp32. Make a new one after the weights change."""

    def __init__(self, model: SessionModel) -> None:
        self.model = model
        self.device = next(model.parameters()).device
        self._items: Tensor | None = None

    def __call__(self, sessions: Data) -> BatchScores:
        encoding = self.encode(sessions)
        queries, items = encoding.queries(), encoding.items

        def scores(which: slice | Tensor) -> Tensor:
            with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
                block = inner_products(queries, items[which])
                if encoding.interaction is not None:
                    block += encoding.interaction(items[which])
            return block if encoding.bonus is None else add_bonus_(block, encoding.bonus, which)

        return scores

    def encode(self, sessions: Data) -> Encoding:
        """The model's encoding, with the items normalised once for all batches."""
        # Dropout off, and the mode put back, since validation interrupts training.
        was_training = self.model.training
        if was_training:
            self.model.eval()
        try:
            with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
                if self.device.type != "cpu":
                    sessions = copy(sessions).to(self.device)
                encoding = self.model(self.model.transform(sessions))
                if self._items is None:
                    self._items = encoding.item_vectors().detach()
                return replace(encoding, items=self._items, items_normalized=True)
        finally:
            if was_training:
                self.model.train()
