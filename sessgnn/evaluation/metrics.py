from torch import Tensor

from sessgnn.errors import SessgnnError
from sessgnn.gains import METRIC_NAMES, gains


def ranking_metrics(ranks: Tensor) -> dict[str, float]:
    """HR, MRR and NDCG at each cut-off, as fractions, from each target's rank (1 is best).

    >>> import torch
    >>> metrics = ranking_metrics(torch.tensor([1, 2, 21]))
    >>> [round(metrics[name], 4) for name in ("hr@20", "mrr@20", "ndcg@20")]
    [0.6667, 0.5, 0.5436]
    """
    if ranks.numel() == 0:
        raise SessgnnError("There are no examples to evaluate on.")
    values = ranks.cpu().numpy()
    return {name: float(gains(values, name).mean()) for name in METRIC_NAMES}
