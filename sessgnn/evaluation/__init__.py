"""Ranks and metrics. Never in less than fp32."""

from sessgnn.evaluation.metrics import ranking_metrics
from sessgnn.evaluation.ranks import MISS, rank_examples, rank_targets
from sessgnn.evaluation.settings import EvaluationSettings
from sessgnn.evaluation.top import top_items
from sessgnn.gains import CUTOFFS, METRIC_NAMES

__all__ = [
    "CUTOFFS",
    "METRIC_NAMES",
    "MISS",
    "EvaluationSettings",
    "rank_examples",
    "rank_targets",
    "ranking_metrics",
    "top_items",
]
