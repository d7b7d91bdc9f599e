"""Adds tested runs to benchmarks/results/accuracy.csv.

python -m benchmarks.record COMMIT DIR...
"""

import argparse
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.accuracy import FILE, METRICS, read_runs
from sessgnn.parts import name_of
from sessgnn.report import Run, breakdown_table, group_runs, load_runs
from sessgnn.runs import SWEEP_GROUPS, is_incidental

_NOT_OVERRIDES = ("data", "model", "head", "experiment", "seed", "protocol", *SWEEP_GROUPS)
_GROUP_NAMES = {"1-5": "short", "6+": "long"}


def add_runs(folders: list[Path], commit: str, file: Path = FILE) -> None:
    """A run that is there already is not added again."""
    runs = [run for run in load_runs(folders) if run.metrics.get("test")]
    frames = [pl.DataFrame([_record(run, commit)]) for run in runs]
    if file.exists():
        frames.insert(0, read_runs(file))
    pl.concat(frames, how="diagonal_relaxed").unique(maintain_order=True).write_csv(file)


def _record(run: Run, commit: str) -> dict[str, Any]:
    config, metrics = run.config, run.metrics
    others = [
        f"{key}={value}"
        for key, value in run.overrides.items()
        if key not in _NOT_OVERRIDES and not is_incidental(key)
    ]
    return {
        "data": config["data"]["name"],
        "model": name_of(config["model"]),
        "head": config["head"].get("name", "none"),
        "experiment": run.overrides.get("experiment", "none"),
        "overrides": " ".join(others) or None,
        "seed": config["seed"],
        **{name: round(metrics["test"][name], 6) for name in (*METRICS, "ndcg@20")},
        "train_seconds": round(metrics["timing"]["train_seconds"], 1),
        "test_seconds": round(metrics["timing"]["test_seconds"], 1),
        "threads": metrics["timing"]["threads"],
        "protocol": config["protocol"]["name"],
        "commit": commit,
        "study": run.overrides.get("study"),
        **_breakdown(run, "length"),
        **_breakdown(run, "repeat"),
    }


def _breakdown(run: Run, by: str) -> dict[str, float]:
    table = breakdown_table(group_runs([run]), [run], "test", METRICS, by)
    columns = {column.key: column.values for column in table.columns}
    return {
        f"{metric}_{_GROUP_NAMES.get(group, group)}": round(float(columns[metric][index]), 6)
        for index, group in enumerate(columns[by])
        for metric in METRICS
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", help="of the code that made the runs")
    parser.add_argument("folders", nargs="+", type=Path)
    options = parser.parse_args()
    add_runs(options.folders, options.commit)
