"""Scores, ranks and metrics. Always fp32."""

from sessgnn.evaluation.metrics import CUTOFFS, METRIC_NAMES, ranking_metrics
from sessgnn.evaluation.ranks import MISS, rank_examples, rank_targets
from sessgnn.evaluation.scorer import BatchScores, ModelScorer, Scorer
from sessgnn.evaluation.settings import EvaluationSettings
from sessgnn.evaluation.top import top_items

__all__ = [
    "CUTOFFS",
    "METRIC_NAMES",
    "MISS",
    "BatchScores",
    "EvaluationSettings",
    "ModelScorer",
    "Scorer",
    "rank_examples",
    "rank_targets",
    "ranking_metrics",
    "top_items",
]
