"""What the commands print."""

from collections.abc import Mapping
from typing import Any

from sessgnn.data.report import Report
from sessgnn.summary import context_lines, metric_lines


def show_data(name: str, stats: Mapping[str, Any], report: Report, in_full: bool = False) -> None:
    sizes = [f"{stats['test_examples']:,} test examples"]
    if stats["train_sessions"]:
        sizes = [
            f"{stats['items']:,} items, {stats['train_sessions']:,} training sessions, "
            f"{stats['train_examples']:,} training examples, {sizes[0]}",
            f"{stats['repeat_share']:.0%} of training targets repeat a click of their session",
        ]
    heading = f"Data: {name}, fingerprint {stats['fingerprint']}"
    print(heading, *report.lines(in_full), *sizes, sep="\n  ", flush=True)


def show_metrics(metrics: Mapping[str, Any], refit: bool | None = None) -> None:
    splits = {split: metrics.get(split, {}) for split in ("valid", "test")}
    for line in [*metric_lines(splits), *context_lines(metrics, refit)]:
        print(line)
