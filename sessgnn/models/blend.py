import numpy as np
from pydantic import NonNegativeFloat
from scipy.sparse import csr_array
from torch import Tensor
from torch_geometric.data import Data

from sessgnn.compute import Encoding
from sessgnn.models.base import Model, Scale, SessionModel
from sessgnn.models.cooccurrence import rows_of
from sessgnn.models.counting import CountingModel
from sessgnn.models.scoring import BatchScores, Scorer, sparse_entries


class Blend(Model):
    """A network and a non-neural baseline, fitted apart and joined only to rank. In training the
    baseline would have counted every target, and the network would learn to lean on that.

    An item's logit gains ``weight * log(1 + share / floor)``, where ``share`` is its score in the
    baseline over the session's highest. An item of the session also gains ``count_weight`` times
    its clicks there, over those of the session's most clicked item.
    """

    def __init__(
        self,
        network: SessionModel,
        baseline: CountingModel,
        weight: Scale,
        floor: Scale,
        count_weight: NonNegativeFloat,
    ) -> None:
        super().__init__()
        self.network = network
        self.baseline = baseline
        self.weight = weight
        self.floor = floor
        self.count_weight = count_weight

    def observe(self, sessions: Data) -> None:
        self.network.observe(sessions)
        self.baseline.observe(sessions)

    def scorer(self) -> Scorer:
        return BlendScorer(self)

    def trainable(self) -> SessionModel:
        return self.network

    def bonus(self, sessions: Data) -> csr_array:
        """``[B, N]`` What the logits gain."""
        bonus = _shares(self.baseline(sessions))
        bonus.data = self.weight * np.log1p(bonus.data / self.floor)
        if self.count_weight:
            bonus += self.count_weight * _shares(self.baseline.session_counts(sessions))
        return bonus


class BlendScorer(Scorer):
    def __init__(self, blend: Blend) -> None:
        self.blend = blend
        self.network = blend.network.scorer()
        self.device = self.network.device

    def __call__(self, sessions: Data) -> BatchScores:
        logits, bonus = self.network(sessions), self.blend.bonus(sessions).tocsc()

        def scores(which: slice | Tensor) -> Tensor:
            row, column, value = (part.to(self.device) for part in sparse_entries(bonus, which))
            block = logits(which)
            block[row, column] += value
            return block

        return scores

    def encode(self, sessions: Data) -> Encoding | None:
        return self.network.encode(sessions)


def _shares(scores: csr_array) -> csr_array:
    """Each entry over its row's highest."""
    scores = scores.astype(np.float32)
    highest = scores.max(1).toarray().clip(min=np.finfo(np.float32).tiny)
    scores.data /= highest[rows_of(scores)]
    return scores
