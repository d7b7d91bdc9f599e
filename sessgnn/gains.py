"""Metrics' names, and what a rank metric gives one example. Needs no torch, for reports' sake."""

import re

import numpy as np

from sessgnn.errors import SessgnnError

RANK_KINDS = ("hr", "mrr", "ndcg")
LIST_KINDS = ("coverage", "novelty", "popularity", "gini")
METRIC_NAMES = tuple(f"{kind}@{k}" for kind in RANK_KINDS for k in (5, 10, 20))
HEADLINE = ("hr@20", "mrr@20")


def split_name(metric: str) -> tuple[str, int]:
    """The kind and the cut-off of a built-in metric."""
    found = re.fullmatch(r"([a-z]+)@([1-9]\d{0,8})", metric)
    if found is None or found[1] not in RANK_KINDS + LIST_KINDS:
        raise SessgnnError(
            f"Unknown metric '{metric}': give one of {', '.join(RANK_KINDS + LIST_KINDS)} and a "
            "cut-off, as in hr@50. With one target, recall and the papers' P are hr."
        )
    return found[1], int(found[2])


def is_of_kind(metric: str, *kinds: str) -> bool:
    return re.fullmatch(rf"({'|'.join(kinds)})@[1-9]\d{{0,8}}", metric) is not None


def is_lower_better(metric: str) -> bool:
    return is_of_kind(metric, "popularity", "gini")


def is_share(metric: str) -> bool:
    """Whether it is a fraction, which tables show in percent."""
    return is_of_kind(metric, *RANK_KINDS, "coverage", "gini")


def title_of(metric: str) -> str:
    if is_of_kind(metric, *RANK_KINDS):
        return metric.upper()
    return metric.title() if is_of_kind(metric, *LIST_KINDS) else metric


def gains(ranks: np.ndarray, metric: str) -> np.ndarray:
    """A rank metric of each example, from its target's rank (1 is best)."""
    kind, cutoff = split_name(metric)
    ranks = ranks.astype(np.float64)
    discount = {"hr": np.ones_like, "mrr": np.asarray, "ndcg": lambda r: np.log2(r + 1)}[kind]
    return (ranks <= cutoff) / discount(ranks)  # type: ignore[operator]
