"""What the commands print."""

from collections.abc import Mapping
from typing import Any

from sessgnn.data.report import Report
from sessgnn.evaluation import METRIC_NAMES


def show_data(name: str, stats: Mapping[str, Any], report: Report) -> None:
    print(
        f"Data: {name}, fingerprint {stats['fingerprint']}",
        *report.lines(),
        f"{stats['items']:,} items, {stats['train_sessions']:,} training sessions, "
        f"{stats['train_examples']:,} training examples, {stats['test_examples']:,} test examples",
        f"{stats['repeat_share']:.0%} of training targets repeat a click of their session",
        sep="\n  ",
        flush=True,
    )


def show_metrics(splits: Mapping[str, Mapping[str, float]]) -> None:
    """A row in percent for each split that has metrics."""
    rows = [
        f"{split:<6}" + "".join(f"{100 * metrics[name]:>8.2f}" for name in METRIC_NAMES)
        for split, metrics in splits.items()
        if metrics
    ]
    if rows:
        print(f"{'%':<6}" + "".join(f"{name.upper():>8}" for name in METRIC_NAMES), *rows, sep="\n")
