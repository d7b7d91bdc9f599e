"""A learned re-ranker over any model, and the signals that it reads."""

from sessgnn.models.rerank.features import ClickDetails, ItemLikeness
from sessgnn.models.rerank.repeats import Repeats
from sessgnn.models.rerank.reranked import Reranked
from sessgnn.models.rerank.signal import Prefixes, Signal
from sessgnn.models.rerank.transitions import Transitions
from sessgnn.models.rerank.trends import Trends
from sessgnn.models.rerank.triples import Triples

SIGNALS = {
    "repeats": Repeats,
    "transitions": Transitions,
    "triples": Triples,
    "trends": Trends,
    "item_likeness": ItemLikeness,
    "click_details": ClickDetails,
}

__all__ = [
    "SIGNALS",
    "ClickDetails",
    "ItemLikeness",
    "Prefixes",
    "Repeats",
    "Reranked",
    "Signal",
    "Transitions",
    "Trends",
    "Triples",
]
