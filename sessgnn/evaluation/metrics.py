from torch import Tensor

from sessgnn.errors import SessgnnError

CUTOFFS = (5, 10, 20)
METRIC_NAMES = tuple(f"{name}@{k}" for name in ("hr", "mrr", "ndcg") for k in CUTOFFS)


def ranking_metrics(ranks: Tensor) -> dict[str, float]:
    """HR, MRR and NDCG at each cut-off, as fractions, from each target's rank (1 is best).

    >>> import torch
    >>> metrics = ranking_metrics(torch.tensor([1, 2, 21]))
    >>> [round(metrics[name], 4) for name in ("hr@20", "mrr@20", "ndcg@20")]
    [0.6667, 0.5, 0.5436]
    """
    if ranks.numel() == 0:
        raise SessgnnError("There are no examples to evaluate on.")
    ranks = ranks.double()
    gains = {"hr": ranks.new_ones(()), "mrr": 1 / ranks, "ndcg": 1 / (ranks + 1).log2()}
    return {
        f"{name}@{k}": float((gain * (ranks <= k)).mean())
        for name, gain in gains.items()
        for k in CUTOFFS
    }
