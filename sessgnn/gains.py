"""What each metric gives one example. Needs no torch, so that reports start quickly."""

import numpy as np

CUTOFFS = (5, 10, 20)
METRIC_NAMES = tuple(f"{name}@{k}" for name in ("hr", "mrr", "ndcg") for k in CUTOFFS)


def gains(ranks: np.ndarray, metric: str) -> np.ndarray:
    """The metric of each example, from its target's rank (1 is best)."""
    name, cutoff = metric.split("@")
    ranks = ranks.astype(np.float64)
    discount = {"hr": np.ones_like, "mrr": np.asarray, "ndcg": lambda r: np.log2(r + 1)}[name]
    return (ranks <= int(cutoff)) / discount(ranks)  # type: ignore[operator]
