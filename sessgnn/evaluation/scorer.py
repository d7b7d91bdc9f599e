from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor
from torch_geometric.data import Data

from sessgnn.compute import inner_products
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
        queries, items = self.encode(sessions)

        def scores(which: slice | Tensor) -> Tensor:
            with torch.autocast(self.device.type, enabled=False):
                return inner_products(queries, items[which])

        return scores

    def encode(self, sessions: Data) -> tuple[Tensor, Tensor]:
        """The sessions' and the items' vectors, whose dot products are the scores."""
        # Dropout off, and the mode put back, since validation interrupts training.
        was_training = self.model.training
        if was_training:
            self.model.eval()
        try:
            with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
                graph = self.model.transform(sessions)
                encoding = self.model(graph if self.device.type == "cpu" else graph.to(self.device))
                if self._items is None:
                    self._items = encoding.item_vectors().detach()
                return encoding.queries(), self._items
        finally:
            if was_training:
                self.model.train()
