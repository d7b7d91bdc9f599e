from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sessgnn.compute import Encoding
from sessgnn.data import ClickLog
from sessgnn.errors import SessgnnError
from sessgnn.evaluation import MISS, rank_examples, ranking_metrics, top_items
from sessgnn.info import DatasetInfo
from sessgnn.models import Model
from sessgnn.parts import name_of
from sessgnn.recommender.storage import TrainedModel
from sessgnn.transforms import SessionData

Ids = Iterable[str | int]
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
    """

    def __init__(self, trained: TrainedModel) -> None:
        self.trained = trained
        self.metrics: dict[str, Any] = {}
        self._scorer = trained.model.scorer()
        # Now, so that the first call is not slow and nothing is kept from inside inference mode.
        self._scorer(_as_data([[0]]))
        self._code_of = {item: code for code, item in enumerate(trained.info.item_ids)}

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
        exclude: Ids = (),
        allowed: Ids | None = None,
        exclude_seen: bool = False,
    ) -> Recommendation:
        """The ``k`` likeliest next items, or fewer if the filters leave fewer.

        Args:
            session: The clicks so far.
            k: How many items to list.
            exclude: Items never to list.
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
        exclude: Ids = (),
        allowed: Ids | None = None,
        exclude_seen: bool = False,
    ) -> list[Recommendation]:
        """As :meth:`recommend` for each session, and far faster than one call for each."""
        if not isinstance(k, Integral) or k < 1:
            raise SessgnnError(f"k must be a whole number of at least 1, not {k!r}.")
        blocked = self._blocked(exclude, allowed)
        fallback = None
        answers = []
        for batch in self._batches(sessions):
            known = [codes for codes, _ in batch if codes]
            ranked = iter(self._rank(known, k, blocked, exclude_seen) if known else [])
            for codes, unknown in batch:
                if not codes:
                    fallback = fallback or self._most_popular(k, blocked)
                items, scores = next(ranked) if codes else map(list, fallback)
                answers.append(Recommendation(items, scores, unknown, fallback=not codes))
        return answers

    def item_vectors(self) -> np.ndarray:
        """``[items, dim]`` Their dot product with a session's vector is the score, before what a
        head, a blend or target attention adds."""
        return self._vectors([[0]]).items.cpu().numpy().copy()

    def session_vectors(self, sessions: Iterable[Ids]) -> np.ndarray:
        """``[sessions, dim]`` All zeros for a session with no known click."""
        parts = [self._vectors([[0]]).items[:0].cpu()]
        for batch in self._batches(sessions):
            vectors = self._vectors([codes or [0] for codes, _ in batch]).queries().detach().cpu()
            parts.append(vectors * torch.tensor([[bool(codes)] for codes, _ in batch]))
        return torch.cat(parts).numpy()

    def evaluate(self, log: ClickLog, batch_size: int = 512) -> dict[str, float]:
        """HR, MRR and NDCG on the test sessions of ``log``. Unknown targets count as misses."""
        return ranking_metrics(self.rank(log, batch_size))

    def rank(self, log: ClickLog, batch_size: int = 512, listed: Tensor | None = None) -> Tensor:
        """The rank of each test example's target. ``listed`` is as in ``rank_examples``."""
        examples = log.examples("test", self.trained.info.item_ids)
        ranks = rank_examples(
            self._scorer, examples, self.trained.info.popularity, batch_size, listed
        )
        if len(examples) and (ranks == MISS).all():
            raise SessgnnError("The model knows none of the test targets: is this the right data?")
        return ranks

    def _vectors(self, sessions: list[list[int]]) -> Encoding:
        encoding = self._scorer.encode(_as_data(sessions))
        if encoding is None:
            name = name_of(self.trained.config)
            raise SessgnnError(f"{name} is not neural, so it has no vectors.")
        return encoding

    def _batches(self, sessions: Iterable[Ids]) -> Iterator[list[tuple[list[int], list[str]]]]:
        coded = map(self._encode, sessions)
        while batch := list(islice(coded, _BATCH_SIZE)):
            yield batch

    def _encode(self, ids: Ids) -> tuple[list[int], list[str]]:
        """The codes of the known ids, and the distinct unknown ones."""
        if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
            raise SessgnnError(f"Expected a list of ids. For just one, pass [{ids!r}].")
        codes: list[int] = []
        unknown: dict[str, None] = {}
        for item in ids:
            if not isinstance(item, str | Integral):
                raise SessgnnError(f"An item id is text or a whole number, not {item!r}.")
            if (code := self._code_of.get(str(item))) is None:
                unknown[str(item)] = None
            else:
                codes.append(code)
        return codes, list(unknown)

    def _blocked(self, exclude: Ids, allowed: Ids | None) -> Tensor | None:
        excluded, _ = self._encode(exclude)
        if allowed is None and not excluded:
            return None
        blocked = torch.full((len(self._code_of),), allowed is not None)
        if allowed is not None:
            blocked[self._encode(allowed)[0]] = False
        blocked[excluded] = True
        return blocked

    @torch.inference_mode()
    def _rank(
        self, sessions: list[list[int]], k: int, blocked: Tensor | None, exclude_seen: bool
    ) -> list[tuple[list[str], list[float]]]:
        data = _as_data(sessions)
        seen = (torch.repeat_interleave(data.length), data.clicks) if exclude_seen else None
        shape = (len(sessions), len(self._code_of))
        return self._as_ids(
            *top_items(self._scorer(data), shape, k, self._scorer.device, blocked, seen)
        )

    def _most_popular(self, k: int, blocked: Tensor | None) -> tuple[list[str], list[float]]:
        counts = self.trained.info.popularity.double().unsqueeze(0)
        top = top_items(
            lambda which: counts[:, which], (1, counts.size(1)), k, counts.device, blocked
        )
        return self._as_ids(*top)[0]

    def _as_ids(self, scores: Tensor, codes: Tensor) -> list[tuple[list[str], list[float]]]:
        item_ids, counts = self.trained.info.item_ids, (scores > -torch.inf).sum(1).tolist()
        return [
            ([item_ids[code] for code in row[:count]], values[:count])
            for row, values, count in zip(codes.tolist(), scores.tolist(), counts, strict=True)
        ]


def _as_data(sessions: list[list[int]]) -> SessionData:
    clicks = torch.tensor(list(chain.from_iterable(sessions)))
    return SessionData(clicks=clicks, length=torch.tensor(list(map(len, sessions))))
