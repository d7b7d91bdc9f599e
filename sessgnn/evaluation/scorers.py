"""Scorers for the models that count, and the choice of scorer."""

import torch
from scipy.sparse import csc_array
from torch import Tensor
from torch_geometric.data import Data

from sessgnn.evaluation.scorer import BatchScores, ModelScorer
from sessgnn.models import Blend, CountingModel, Model, SessionModel

# Less than the gap between two fp32 numbers, so that it decides nothing but ties.
_TIE_BREAK = 2.0**-25


def scorer_for(model: Model) -> "ModelScorer | CountingScorer":
    """Make a new one after the model changes."""
    if isinstance(model, CountingModel):
        return CountingScorer(model)
    if isinstance(model, Blend):
        return BlendScorer(model)
    assert isinstance(model, SessionModel)
    return ModelScorer(model)


class CountingScorer:
    """Scores with a counting baseline, in fp64 and with no ties. An item that it counted nothing
    for scores between -1 and 0, by popularity; of equally popular items, the older comes first."""

    device = torch.device("cpu")

    def __init__(self, model: CountingModel) -> None:
        self.model = model
        rank = model.popularity.cpu().argsort(descending=True, stable=True).argsort()
        self._by_popularity = -(rank.double() + 1) / rank.numel()

    def __call__(self, sessions: Data) -> BatchScores:
        counted = self.model(sessions).astype("float32").tocsc()
        counted.eliminate_zeros()

        def scores(which: slice | Tensor) -> Tensor:
            row, column, value = _entries(counted, which)
            rest = self._by_popularity[which]
            block = rest.repeat(counted.shape[0], 1)
            return block.index_put_((row, column), value * (1 + _TIE_BREAK * rest[column]))

        return scores


class BlendScorer(ModelScorer):
    def __init__(self, blend: Blend) -> None:
        super().__init__(blend.network)
        self.blend = blend

    def __call__(self, sessions: Data) -> BatchScores:
        logits, bonus = super().__call__(sessions), self.blend.bonus(sessions).tocsc()

        def scores(which: slice | Tensor) -> Tensor:
            row, column, value = (part.to(self.device) for part in _entries(bonus, which))
            block = logits(which)
            block[row, column] += value
            return block

        return scores


def _entries(matrix: csc_array, which: slice | Tensor) -> tuple[Tensor, Tensor, Tensor]:
    part = matrix[:, which if isinstance(which, slice) else which.tolist()].tocoo()
    row, column = (torch.from_numpy(index).long() for index in part.coords)
    return row, column, torch.from_numpy(part.data)
