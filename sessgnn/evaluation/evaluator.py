from dataclasses import dataclass, field
from typing import Any

import polars as pl
import torch

from sessgnn.data import ClickLog, Examples
from sessgnn.evaluation.metrics import Metrics, ranking_metrics
from sessgnn.evaluation.ranks import MISS, Ranking, rank_examples
from sessgnn.gains import HEADLINE, gains
from sessgnn.info import DatasetInfo
from sessgnn.models import Scorer
from sessgnn.significance import interval


@dataclass(frozen=True)
class Evaluator:
    """The one rule by which validation, the test, the baselines and ``evaluate`` are scored."""

    metrics: Metrics = field(default_factory=Metrics)
    batch_size: int = 512
    exclude_seen: bool = False

    def examples(self, log: ClickLog, split: str, info: DatasetInfo) -> Examples:
        examples = log.examples(split, info)
        if not self.exclude_seen:
            return examples
        return examples.select(torch.from_numpy(~log.describe(split)["repeat"].to_numpy()))

    def describe(self, log: ClickLog, split: str) -> pl.DataFrame:
        """As ``ClickLog.describe``, for those ``examples``."""
        return log.describe(split).filter(~pl.col("repeat") if self.exclude_seen else True)

    def rank(
        self, scorer: Scorer, examples: Examples, info: DatasetInfo, depth: int = 0
    ) -> Ranking:
        depth = max(depth, self.metrics.depth)
        return rank_examples(
            scorer, examples, info.popularity, self.batch_size, depth, self.exclude_seen
        )

    def context(self, log: ClickLog, ranking: Ranking) -> dict[str, Any]:
        """What it takes to judge the score of a ``ranking`` of the test."""
        described, ranks = self.describe(log, "test"), ranking.ranks
        session = described["session"].to_numpy()
        of_new = ranks[torch.from_numpy(~described["repeat"].to_numpy())]
        return {
            "examples": len(ranks),
            "sessions": described["session"].n_unique(),
            "unknown_targets": int((ranks == MISS).sum()),
            "interval": {m: list(interval(gains(ranks.numpy(), m), session)) for m in HEADLINE},
            "new_examples": len(of_new),
            "new": ranking_metrics(of_new, HEADLINE) if len(of_new) else {},
        }
