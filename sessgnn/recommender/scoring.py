"""Scores a saved model on sessions that it has not met."""

from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

from pydantic import PositiveInt

from sessgnn.compute import Accelerator
from sessgnn.data import ClickLog, DataSource, LogFile, every_click
from sessgnn.errors import SessgnnError
from sessgnn.evaluation import Evaluator, Metrics
from sessgnn.options import build
from sessgnn.recommender.recommender import Recommender
from sessgnn.recommender.storage import TrainedModel


@dataclass(frozen=True)
class ScoringSettings:
    """The options of ``conf/evaluate.yaml`` besides the data."""

    accelerator: Accelerator
    eval_batch_size: PositiveInt
    metrics: list[str | dict[str, Any]]
    protocol: dict[str, Any]

    @property
    def evaluator(self) -> Evaluator:
        given = {"metrics": Metrics(self.metrics), "batch_size": self.eval_batch_size}
        return build(Evaluator, self.protocol, "protocol", **given)


def unmet_sessions(source: DataSource, trained: TrainedModel) -> ClickLog:
    """A log whose test is all of a user's log but the sessions that the model has met, where it
    can tell those. Else it is the source's own test, and the report says so."""
    if not isinstance(source, LogFile):
        return _unmet(source, trained)
    if trained.events and not source.events:
        source = replace(source, events=list(trained.events))
    trained.refuse_other_events(source.event_names)
    # The model has its items' features, and says what it needs of the clicks.
    clicks: Any = list(trained.info.click_features)
    source = replace(source, items_path=None, item_features=None, click_features=clicks)
    if source.target_events is None and trained.info.target_events:
        log = _unmet(replace(source, target_events="all"), trained)
        if "event" not in log.clicks.columns:
            return log
        targets = trained.info.target_events
        log.report.notes.append(
            f"Targets: events {' and '.join(map(repr, targets))}, as in training"
        )
        return log.with_side(log.side, targets)
    return _unmet(source, trained)


def _unmet(source: DataSource, trained: TrainedModel) -> ClickLog:
    log = _without_known(source, trained)
    if trained.openings is not None and trained.trained_on["fingerprint"] != log.fingerprint:
        log.refuse_repeats(trained.openings)
    return log


def _without_known(source: DataSource, trained: TrainedModel) -> ClickLog:
    known, catalogue = trained.known, trained.info.item_ids
    is_own = isinstance(source, LogFile) and source.is_cut and source.procedure == "strict"
    if known is not None and isinstance(source, LogFile) and is_own:
        log = replace(source, test_days=0, min_item_count=1, train_share=1).load()
        if log.has_times:
            log.report.notes.append("Test: every session that the model has not met")
            return log.unknown_to(known, catalogue, whole=True)

    log, trained_on = source.load(), trained.trained_on
    note = "Only the test split is scored."
    if known is not None and log.has_times:
        log = log.unknown_to(known, catalogue, whole=False)
    elif trained_on.get("fingerprint") != log.fingerprint:
        if trained_on.get("fingerprint") == every_click(source, log).fingerprint:
            raise SessgnnError(
                "The model trained on all sessions here, so a score would measure only memory. "
                "Give a log of later sessions."
            )
        note += (
            f" The model was trained on other data ({trained_on.get('name')}, fingerprint "
            f"{trained_on.get('fingerprint')}), and cannot tell whether it has met these sessions: "
            "that takes times in both logs, and a model saved by 0.4 or later."
        )
    log.report.notes.append(note)
    return log


def score(recommender: Recommender, log: ClickLog, evaluator: Evaluator) -> dict[str, Any]:
    started = perf_counter()
    ranking = recommender.rank(log, evaluator)
    seconds = perf_counter() - started
    return {
        "test": evaluator.metrics(ranking, recommender.info),
        "context": evaluator.context(log, ranking),
        "timing": {
            "test_seconds": seconds,
            "test_examples_per_second": len(ranking.ranks) / seconds,
        },
    }
