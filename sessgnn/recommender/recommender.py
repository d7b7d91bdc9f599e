from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

import torch
from torch import Tensor
from torch_geometric.data import Data

from sessgnn.data import ClickLog
from sessgnn.errors import SessgnnError
from sessgnn.evaluation import MISS, ModelScorer, rank_examples, ranking_metrics
from sessgnn.recommender.storage import TrainedModel


@dataclass(frozen=True)
class Recommendation:
    """The answer for one session.

    Attributes:
        items: Ids, best first.
        scores: The model's logits. In a fallback, each item's clicks in training.
        unknown: The session's ids that the model has never seen, and so left out.
        fallback: No click was known, so ``items`` are just the most popular ones.
    """

    items: list[str]
    scores: list[float]
    unknown: list[str]
    fallback: bool


class Recommender:
    """A trained model that speaks in the ids of the data it was trained on."""

    def __init__(self, trained: TrainedModel) -> None:
        self.trained = trained
        self._scorer = ModelScorer(trained.model)
        self._code_of = {item: code for code, item in enumerate(trained.item_ids)}

    @classmethod
    def load(cls, folder: str | Path, device: str | torch.device = "cpu") -> "Recommender":
        """Opens a saved model, such as ``RUN/model``."""
        trained = TrainedModel.load(Path(folder).expanduser())
        trained.model.to(device)
        return cls(trained)

    def save(self, folder: str | Path) -> None:
        """Writes the model to a new folder, whole or not at all."""
        self.trained.save(Path(folder).expanduser())

    def recommend(self, session: Iterable[str | int], k: int = 20) -> Recommendation:
        """The ``k`` likeliest next items after the clicks of ``session``, oldest first.

        Ids are text; a whole number stands for its digits. Items already clicked may come back.
        """
        if k < 1:
            raise SessgnnError(f"k must be at least 1, not {k}.")
        ids = _as_text(session)
        codes = [self._code_of[item] for item in ids if item in self._code_of]
        scores = self._score(codes) if codes else self.trained.popularity.double()
        top = scores.topk(min(k, scores.numel()))
        if top.values.isnan().any():  # topk puts NaN first.
            raise SessgnnError("The model gave NaN scores, so its ranking has no meaning.")
        return Recommendation(
            items=[self.trained.item_ids[code] for code in top.indices.tolist()],
            scores=top.values.tolist(),
            unknown=list(dict.fromkeys(item for item in ids if item not in self._code_of)),
            fallback=not codes,
        )

    def evaluate(self, log: ClickLog, batch_size: int = 512) -> dict[str, float]:
        """HR, MRR and NDCG on the test sessions of ``log``. Unknown targets count as misses."""
        examples = log.examples("test", self.trained.item_ids)
        ranks = rank_examples(self._scorer, examples, self.trained.popularity, batch_size)
        if len(examples) and (ranks == MISS).all():
            raise SessgnnError("The model knows none of the test targets: is this the right data?")
        return ranking_metrics(ranks)

    def _score(self, codes: list[int]) -> Tensor:
        session = Data(clicks=torch.tensor(codes), length=torch.tensor([len(codes)]))
        return self._scorer(session)(slice(None)).squeeze(0)


def _as_text(session: Iterable[str | int]) -> list[str]:
    if isinstance(session, str | bytes):
        raise SessgnnError(f"A session is a list of ids. For one click, pass [{session!r}].")
    ids = list(session)
    for item in ids:
        if not isinstance(item, str | Integral):
            raise SessgnnError(f"An item id is text or a whole number, not {item!r}.")
    return [str(item) for item in ids]
