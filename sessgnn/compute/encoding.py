from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import Data

from sessgnn.compute.products import inner_products, widen
from sessgnn.compute.similarity import Similarity, normalize
from sessgnn.transforms import SessionData

_ALL = slice(None)


class Bonus(NamedTuple):
    """Additions to a few logits: ``value[m]`` to ``[row[m], item[m]]``. No pair comes twice."""

    row: Tensor
    item: Tensor
    value: Tensor


@dataclass(frozen=True)
class Encoding:
    """What a model makes of a batch: ``logits[b, i] = scale * similarity(session[b], items[i])``.

    The logits stay implicit, so that losses and ranking can work through them in chunks.

    Attributes:
        session: ``[B, d]``
        items: ``[N, d]`` The whole catalogue, or the batch's ``candidates``.
        similarity: How the two are compared.
        scale: The factor from similarity to logit.
        items_normalized: The model has already normalised ``items``, once for all its losses.
        views: Other encodings of the same sessions, by name. Each is a function of this one, so
            that it costs nothing until :meth:`view` asks for it.
        bonus: Added to a few logits of each row. It may be of any size.
        interaction: For a session vector that depends on the candidate. Maps ``[C, d]`` normalised
            items to ``[B, C]`` additions to their logits.
        correction: ``[N]`` Added to each item's logit, where ``items`` are a sample.
        batch: The graph that was encoded. Calling a model sets it, and the next two.
        transform: Turns sessions into such a graph.
        encoder: Encodes such a graph. A model may give one that reuses this step's item vectors.
    """

    session: Tensor
    items: Tensor
    similarity: Similarity = "dot"
    scale: float | Tensor = 1.0
    items_normalized: bool = False
    views: Mapping[str, Callable[["Encoding"], "Encoding"]] = field(default_factory=dict)
    bonus: Bonus | None = None
    interaction: Callable[[Tensor], Tensor] | None = None
    correction: Tensor | None = None
    batch: SessionData = None  # type: ignore[assignment]
    transform: Callable[[Data], SessionData] | None = None
    encoder: Callable[[SessionData], "Encoding"] | None = None
    _built_views: dict[str, "Encoding"] = field(default_factory=dict, init=False, repr=False)

    @property
    def item_similarity(self) -> Similarity:
        """The normalisation that ``items`` still need."""
        return "dot" if self.items_normalized else self.similarity

    def session_vectors(self) -> Tensor:
        """``[B, d]`` The sessions, normalised."""
        return normalize(widen(self.session), self.similarity)

    def queries(self) -> Tensor:
        """``[B, d]`` vectors whose dot product with a normalised item is the logit."""
        return self.scale * self.session_vectors()

    def item_vectors(self, index: Tensor | None = None) -> Tensor:
        """The normalised items, or those at ``index``. Their gradient is then sparse: see
        :func:`junction`."""
        items = self.items if index is None else widen(F.embedding(index, self.items, sparse=True))
        return normalize(items, self.item_similarity)

    def index_of(self, item: Tensor) -> Tensor:
        """The rows of ``items`` that stand for those item ids."""
        return candidate_index(self.batch, item)

    def id_of(self, index: Tensor) -> Tensor:
        """The item ids that those rows of ``items`` stand for."""
        candidates = getattr(self.batch, "candidates", None)
        return index if candidates is None else candidates[index]

    def logits(self, which: slice | Tensor = _ALL) -> Tensor:
        """``[B, C]`` The logits of all ``items``, or of a slice of them or an index into them."""
        return self.logits_from(self.queries(), self.items[which], which)

    def logits_from(self, queries: Tensor, items: Tensor, which: slice | Tensor) -> Tensor:
        """``logits(which)``, for a caller that already holds ``queries()`` and ``items[which]``."""
        items = normalize(items, self.item_similarity)
        if torch.is_grad_enabled() or queries.dtype != items.dtype:
            logits = widen(queries.to(items.dtype) @ items.T)
        else:
            logits = inner_products(queries, items)
        if self.interaction is not None:
            logits += self.interaction(items)
        if self.correction is not None:
            logits += self.correction[which]
        return logits if self.bonus is None else _add_bonus_(logits, self.bonus, which)

    def view(self, name: str) -> "Encoding":
        """One of ``views``, built once for all the losses that ask."""
        if name not in self.views:
            raise ValueError(f"the model has no view {name!r}; its views are {list(self.views)}")
        if name not in self._built_views:
            self._built_views[name] = self.views[name](self)
        return self._built_views[name]

    def encode(self, sessions: Data) -> "Encoding":
        """The same model's encoding of other sessions, such as augmented ones, against the same
        items. Given ``batch`` itself, it differs only by dropout."""
        graph = self._graph_of(sessions)
        assert self.encoder is not None
        if graph.candidates is not None and not torch.isin(graph.clicks, graph.candidates).all():
            raise ValueError(
                "a loss encoded an item that is not among this step's sampled candidates: "
                "use the batch's own items, or loss=softmax"
            )
        shared = {key: getattr(self, key) for key in ("transform", "encoder", "correction")}
        return replace(self.encoder(graph), batch=graph, **shared)

    def first(self, count: int | None) -> "Encoding":
        """The encoding of only the first ``count`` sessions."""
        if count is None or count >= self.session.size(0):
            return self
        bonus, interaction, batch = self.bonus, self.interaction, self.batch
        if bonus is not None:
            kept = bonus.row < count
            bonus = Bonus(*(part[kept] for part in bonus))
        if batch is not None:
            rows = torch.arange(count, device=self.session.device)
            batch = self._graph_of(batch.select_sessions(rows))
        return replace(
            self,
            session=self.session[:count],
            bonus=bonus,
            interaction=None if interaction is None else lambda items: interaction(items)[:count],
            batch=batch,
        )

    def _graph_of(self, sessions: Data) -> SessionData:
        if self.transform is None:
            raise ValueError("only an Encoding that came from calling a model can encode again")
        graph = self.transform(sessions)
        graph.candidates = self.batch.candidates
        return graph


def candidate_index(graph: Data | None, item: Tensor) -> Tensor:
    """Each item's index among the graph's ``candidates``, which must hold it. Without candidates,
    that is its id."""
    candidates = getattr(graph, "candidates", None)
    return item if candidates is None else torch.searchsorted(candidates, item)


def _add_bonus_(block: Tensor, bonus: Bonus, which: slice | Tensor) -> Tensor:
    if isinstance(which, slice):
        column = bonus.item - (which.start or 0)
        inside = (column >= 0) & (column < block.size(1))
        entry = (bonus.row, column.clamp(0, block.size(1) - 1))
        return block.index_put_(entry, (bonus.value * inside).to(block.dtype), accumulate=True)
    pair, column = (bonus.item.unsqueeze(1) == which.to(bonus.item.device)).nonzero(as_tuple=True)
    entry = (bonus.row[pair], column)
    return block.index_put_(entry, bonus.value[pair].to(block.dtype), accumulate=True)
