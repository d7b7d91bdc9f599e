"""Rankings and metrics. Never in less than fp32."""

from sessgnn.evaluation.evaluator import Evaluator
from sessgnn.evaluation.metrics import Metrics, ranking_metrics
from sessgnn.evaluation.ranks import MISS, Ranking, rank_examples, rank_targets
from sessgnn.gains import METRIC_NAMES
from sessgnn.models.top import top_items, without

__all__ = [
    "METRIC_NAMES",
    "MISS",
    "Evaluator",
    "Metrics",
    "Ranking",
    "rank_examples",
    "rank_targets",
    "ranking_metrics",
    "top_items",
    "without",
]
