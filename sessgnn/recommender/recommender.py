from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from sessgnn.compute import Encoding
from sessgnn.data import ClickLog
from sessgnn.data.ids import Catalogue
from sessgnn.errors import SessgnnError
from sessgnn.evaluation import MISS, Evaluator, Ranking, top_items, without
from sessgnn.info import DatasetInfo
from sessgnn.models import Model
from sessgnn.parts import name_of
from sessgnn.recommender.filters import Filter, Filters, Ids, Own
from sessgnn.recommender.storage import TrainedModel
from sessgnn.transforms import SessionData

T = TypeVar("T")
Listed = tuple[list[str], list[float]]
_BATCH_SIZE = 256


@dataclass(frozen=True)
class Recommendation:
    """The answer for one session.

    Attributes:
        items: Ids, best first.
        scores: The model's logits, or a non-neural baseline's own scores. In a fallback, each
            item's clicks in training.
        unknown: The session's ids that the model has never seen, and so left out.
        fallback: No click was known, so ``items`` are just the most popular ones.
    """

    items: list[str]
    scores: list[float]
    unknown: list[str]
    fallback: bool


class Recommender:
    """A trained model that speaks in the ids of the data it was trained on.

    Ids are text; a whole number stands for its digits. A session lists its clicks oldest first.

    Attributes:
        metrics: What a run writes to ``metrics.json``, if the model came from ``sessgnn.fit``.
        catalogue: Finds an id's index in ``item_ids``.
        scorer: Scores sessions of indices into ``item_ids``.
    """

    def __init__(self, trained: TrainedModel) -> None:
        self.trained = trained
        self.metrics: dict[str, Any] = {}
        self.scorer = trained.model.scorer()
        # Now, so that the first call is not slow and nothing is kept from inside inference mode.
        self.scorer(_as_data([[0]]))
        self.catalogue = Catalogue(trained.info.item_ids)

    @classmethod
    def load(
        cls, folder: str | Path, device: str | torch.device = "cpu", trusted: Iterable[str] = ()
    ) -> "Recommender":
        """Opens a saved model, such as ``RUN/model``.

        Args:
            folder: What :meth:`save` or a run wrote.
            device: Where to score.
            trusted: The modules or packages whose classes the model may name, such as ``["mine"]``.
                They are imported, from the current folder too. The folder itself holds no code.
        """
        modules = [trusted] if isinstance(trusted, str) else list(trusted)
        trained = TrainedModel.load(Path(folder).expanduser(), modules)
        trained.model.to(device)
        return cls(trained)

    def save(self, folder: str | Path) -> None:
        """Writes the model to a new folder, whole or not at all."""
        self.trained.save(Path(folder).expanduser())

    @property
    def model(self) -> Model:
        """The ``torch.nn.Module``, for looking at what it learned."""
        return self.trained.model

    @property
    def info(self) -> DatasetInfo:
        """What is known of the data that the model was trained on."""
        return self.trained.info

    @property
    def item_ids(self) -> list[str]:
        """The catalogue, in the order of ``item_vectors``."""
        return list(self.trained.info.item_ids)

    def recommend(
        self,
        session: Ids,
        k: int = 20,
        *,
        exclude: Filter = (),
        allowed: Filter = None,
        exclude_seen: bool = False,
    ) -> Recommendation:
        """The ``k`` likeliest next items, or fewer if the filters leave fewer.

        Args:
            session: The clicks so far.
            k: How many items to list.
            exclude: Items never to list: ids, or a frame with an item column.
            allowed: If given, the only items to list.
            exclude_seen: Never list an item of the session, however long ago it was clicked.
        """
        return self.recommend_batch(
            [session], k, exclude=exclude, allowed=allowed, exclude_seen=exclude_seen
        )[0]

    def recommend_batch(
        self,
        sessions: Iterable[Ids],
        k: int = 20,
        *,
        exclude: Filter = (),
        allowed: Filter = None,
        exclude_seen: bool = False,
    ) -> list[Recommendation]:
        """As :meth:`recommend` for each session, and far faster than one call for each. A filter
        may be a list of lists, one for each session, in which None filters nothing."""
        if not isinstance(k, Integral) or k < 1:
            raise SessgnnError(f"k must be a whole number of at least 1, not {k!r}.")
        filters = Filters(exclude, allowed, self._encode, len(self.catalogue))
        answers = []
        for batch in _batches(filters.with_own(map(self._encode, sessions))):
            warm = [(codes, own) for (codes, _), own in batch if codes]
            cold = [own for (codes, _), own in batch if not codes]
            ranked = iter(self._rank(warm, k, filters, exclude_seen) if warm else [])
            popular = iter(self._most_popular(cold, k, filters) if cold else [])
            for (codes, unknown), _ in batch:
                items, scores = next(ranked if codes else popular)
                answers.append(Recommendation(items, scores, unknown, fallback=not codes))
        return answers

    def item_vectors(self) -> np.ndarray:
        """``[items, dim]`` Their dot product with a session's vector is the score, before what a
        head, a blend or target attention adds."""
        return self._vectors([[0]]).items.cpu().numpy().copy()

    def session_vectors(self, sessions: Iterable[Ids]) -> np.ndarray:
        """``[sessions, dim]`` All zeros for a session with no known click."""
        parts = [self._vectors([[0]]).items[:0].cpu()]
        for batch in _batches(map(self._encode, sessions)):
            vectors = self._vectors([codes or [0] for codes, _ in batch]).queries().detach().cpu()
            parts.append(vectors * torch.tensor([[bool(codes)] for codes, _ in batch]))
        return torch.cat(parts).numpy()

    def evaluate(self, log: ClickLog, batch_size: int = 512) -> dict[str, float]:
        """HR, MRR and NDCG on the test sessions of ``log``. Unknown targets count as misses."""
        evaluator = Evaluator(batch_size=batch_size)
        return evaluator.metrics(self.rank(log, evaluator), self.info)

    def rank(self, log: ClickLog, evaluator: Evaluator) -> Ranking:
        item_ids = self.info.item_ids
        others = set(log.clicks["item"].unique()).difference(item_ids)
        found = {item: self.catalogue.index_of(item) for item in others}
        log = log.with_ids({item: item_ids[at] for item, at in found.items() if at is not None})
        ranking = evaluator.rank(self.scorer, evaluator.examples(log, "test", self.info), self.info)
        if len(ranking.ranks) and (ranking.ranks == MISS).all():
            raise SessgnnError("The model knows none of the test targets: is this the right data?")
        return ranking

    def _vectors(self, sessions: list[list[int]]) -> Encoding:
        encoding = self.scorer.encode(_as_data(sessions))
        if encoding is None:
            name = name_of(self.trained.config)
            raise SessgnnError(f"{name} is not neural, so it has no vectors.")
        return encoding

    def _encode(self, ids: Ids) -> tuple[list[int], list[str]]:
        """The codes of the known ids, and the distinct unknown ones."""
        if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
            raise SessgnnError(f"Expected a list of ids. For just one, pass [{ids!r}].")
        codes: list[int] = []
        unknown: dict[str, None] = {}
        item: Any
        for item in ids:
            is_whole = isinstance(item, float) and item.is_integer() and abs(item) < 2**53
            if not is_whole and not isinstance(item, str | Integral):
                raise SessgnnError(f"An item id is text or a whole number, not {item!r}.")
            if (code := self.catalogue.index_of(str(item))) is None:
                unknown[str(item)] = None
            else:
                codes.append(code)
        return codes, list(unknown)

    @torch.inference_mode()
    def _rank(
        self, sessions: list[tuple[list[int], Own]], k: int, filters: Filters, exclude_seen: bool
    ) -> list[Listed]:
        data = _as_data([codes for codes, _ in sessions])
        seen = (torch.repeat_interleave(data.length), data.clicks) if exclude_seen else None
        scores = filters.applied(without(self.scorer(data), seen), [own for _, own in sessions])
        shape = (len(sessions), len(self.catalogue))
        return self._as_ids(*top_items(scores, shape, k, self.scorer.device))

    def _most_popular(self, own: list[Own], k: int, filters: Filters) -> list[Listed]:
        distinct = own[:1] if all(other == own[0] for other in own) else own
        counts = self.trained.info.popularity.double()
        scores = filters.applied(lambda which: counts[which].repeat(len(distinct), 1), distinct)
        top = top_items(scores, (len(distinct), len(counts)), k, counts.device)
        return self._as_ids(*(part.expand(len(own), -1) for part in top))

    def _as_ids(self, scores: Tensor, codes: Tensor) -> list[Listed]:
        item_ids, counts = self.trained.info.item_ids, (scores > -torch.inf).sum(1).tolist()
        return [
            ([item_ids[code] for code in row[:count]], values[:count])
            for row, values, count in zip(codes.tolist(), scores.tolist(), counts, strict=True)
        ]


def _batches(values: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(values)
    while batch := list(islice(rest, _BATCH_SIZE)):
        yield batch


def _as_data(sessions: list[list[int]]) -> SessionData:
    clicks = torch.tensor(list(chain.from_iterable(sessions)))
    return SessionData(clicks=clicks, length=torch.tensor(list(map(len, sessions))))
