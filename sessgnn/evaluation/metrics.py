"""Metrics, each a function of a ``Ranking``."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor

from sessgnn.errors import SessgnnError
from sessgnn.evaluation.ranks import Ranking
from sessgnn.gains import LIST_KINDS, METRIC_NAMES, RANK_KINDS, gains, is_of_kind, split_name
from sessgnn.info import DatasetInfo
from sessgnn.parts import Part

MAX_DEPTH = 1000
_DEFAULT_DEPTH = 20


def ranking_metrics(ranks: Tensor, names: Iterable[str] = METRIC_NAMES) -> dict[str, float]:
    """HR, MRR and NDCG at each cut-off, as fractions, from each target's rank (1 is best).

    >>> metrics = ranking_metrics(torch.tensor([1, 2, 21]))
    >>> [round(metrics[name], 4) for name in ("hr@20", "mrr@20", "ndcg@20")]
    [0.6667, 0.5, 0.5436]
    """
    if ranks.numel() == 0:
        raise SessgnnError("There are no examples to evaluate on.")
    values = ranks.cpu().numpy()
    return {name: float(gains(values, name).mean()) for name in names}


def coverage(ranking: Ranking, info: DatasetInfo, k: int) -> float:
    """The share of the catalogue that is in some example's top ``k``."""
    return int(ranking.counts(k, info.num_items).count_nonzero()) / info.num_items


def novelty(ranking: Ranking, info: DatasetInfo, k: int) -> float:
    """The listed items' mean self-information in bits, by their share of the training clicks."""
    clicks = info.popularity.double().clamp(min=1)
    return _mean_over_lists(-(clicks / clicks.sum()).log2(), ranking, k)


def popularity(ranking: Ranking, info: DatasetInfo, k: int) -> float:
    """The listed items' mean number of training clicks."""
    return _mean_over_lists(info.popularity.double(), ranking, k)


def gini(ranking: Ranking, info: DatasetInfo, k: int) -> float:
    """The Gini index of how often each item is listed: 0 if all equally, near 1 if only a few."""
    counts, size = ranking.counts(k, info.num_items).sort().values.double(), info.num_items
    weights = 2 * torch.arange(1, size + 1) - size - 1
    return float((weights * counts).sum() / (size * counts.sum().clamp(min=1)))


def _mean_over_lists(by_item: Tensor, ranking: Ranking, k: int) -> float:
    counts = ranking.counts(k, len(by_item))
    return float((counts * by_item).sum() / counts.sum().clamp(min=1))


_OF_LISTS = dict(zip(LIST_KINDS, (coverage, novelty, popularity, gini), strict=True))


class Metrics:
    """The usual nine, and the ``entries`` of the option ``metrics``: names, or users' own nodes.

    Attributes:
        depth: How long the top lists must be for them.
    """

    def __init__(self, entries: Iterable[str | Mapping[str, Any]] = ()) -> None:
        self._parts: dict[str, Part | None] = dict.fromkeys(METRIC_NAMES)
        for index, entry in enumerate(entries):
            if isinstance(entry, str):
                kind, k = split_name(name := entry.lower())
                is_of_lists = kind in _OF_LISTS
                part = Part(_OF_LISTS[kind], "metrics", options={"k": k}) if is_of_lists else None
            else:
                name, part = self._own(entry, f"metrics.{index}")
            self._parts[name] = part
        self.depth = max((_depth_of(p) for p in self._parts.values() if p is not None), default=0)

    @property
    def names(self) -> list[str]:
        return list(self._parts)

    def __call__(self, ranking: Ranking, info: DatasetInfo) -> dict[str, float]:
        values = ranking_metrics(ranking.ranks, (n for n, p in self._parts.items() if p is None))
        for name, part in self._parts.items():
            if part is not None:
                values[name] = _measure(name, part, ranking, info)
        return {name: values[name] for name in self._parts}

    def _own(self, node: Mapping[str, Any], group: str) -> tuple[str, Part]:
        part, taken = Part.of(node, group).without("name")
        leading = [] if isinstance(part.target, type) else list(part.signature.own)[:1]
        part.check("info", *leading)
        words = re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", node["_target_"].rpartition(".")[2]).lower()
        k = part.node().get("k")
        name = str(taken.get("name") or (f"{words}@{k}" if k else words))
        if name in self._parts or is_of_kind(name, *RANK_KINDS, *LIST_KINDS):
            raise SessgnnError(f"Another metric is called {name}. Give '{group}' another `name`.")
        return name, part


def _depth_of(part: Part) -> int:
    k = part.node().get("k") or _DEFAULT_DEPTH
    if not isinstance(k, int) or not 1 <= k <= MAX_DEPTH:
        raise SessgnnError(f"Bad k={k} in '{part.group}': top lists hold 1 to {MAX_DEPTH:,} items.")
    return k


def _measure(name: str, part: Part, ranking: Ranking, info: DatasetInfo) -> float:
    ranking = Ranking(
        ranking.ranks.clone(), ranking.target.clone(), ranking.top[:, : _depth_of(part)].clone()
    )
    is_class = isinstance(part.target, type)
    value = part.build(info=info)(ranking) if is_class else part.build(ranking, info=info)
    if torch.as_tensor(value).numel() != 1 or not math.isfinite(value):
        raise SessgnnError(f"The metric {name} must give one finite number.")
    return float(value)
