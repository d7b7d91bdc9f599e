"""Adds tested runs to benchmarks/results/accuracy.csv.

python -m benchmarks.accuracy COMMIT DIR...
"""

import argparse
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.results import FOLDER, Rows
from sessgnn.report import Run, load_runs

FILE = FOLDER / "accuracy.csv"
_OWN_COLUMNS = ("data", "model", "head", "experiment", "seed", "protocol")
_SETTING = ["data", "model", "head", "experiment", "overrides"]


def accuracy_rows(data: str) -> Rows:
    """The manual's table for one dataset. Of two runs of a setting and seed, the later counts."""
    runs = pl.read_csv(FILE, schema_overrides={"commit": pl.String}).filter(data=data)
    runs = runs.unique([*_SETTING, "seed"], keep="last")
    means = runs.group_by(_SETTING).agg(pl.len(), pl.mean("hr@20", "mrr@20", "train_seconds"))
    quoted = pl.read_csv(FOLDER / "published.csv", infer_schema=False).filter(data=data)
    published = {model: f"{hit_rate} / {mrr}" for _, model, hit_rate, mrr in quoted.rows()}
    return [
        {
            "Options": f"`{_options(row)}`",
            "Seeds": row["len"],
            "HR@20": f"{100 * row['hr@20']:.2f}",
            "MRR@20": f"{100 * row['mrr@20']:.2f}",
            "Training, s": round(row["train_seconds"], 1),
            "Published": published.get("best" if row["experiment"] == "best" else row["model"]),
        }
        for row in means.sort("hr@20", "mrr@20", descending=True).iter_rows(named=True)
    ]


def _options(row: dict[str, Any]) -> str:
    choice = f"model={row['model']}" + f" head={row['head']}" * (row["head"] != "none")
    choice = choice if row["experiment"] == "none" else f"experiment={row['experiment']}"
    return f"{choice} {row['overrides'] or ''}".strip()


def _record(run: Run, commit: str) -> dict[str, Any]:
    config, metrics = run.config, run.metrics
    others = [f"{key}={value}" for key, value in run.overrides.items() if key not in _OWN_COLUMNS]
    return {
        "data": config["data"]["name"],
        "model": config["model"]["name"],
        "head": config["head"].get("name", "none"),
        "experiment": run.overrides.get("experiment", "none"),
        "overrides": " ".join(others) or None,
        "seed": config["seed"],
        **{name: round(metrics["test"][name], 6) for name in ("hr@20", "mrr@20", "ndcg@20")},
        "train_seconds": round(metrics["timing"]["train_seconds"], 1),
        "test_seconds": round(metrics["timing"]["test_seconds"], 1),
        "threads": metrics["timing"]["threads"],
        "protocol": config["protocol"]["name"],
        "commit": commit,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", help="of the code that made the runs")
    parser.add_argument("folders", nargs="+", type=Path)
    options = parser.parse_args()
    runs = [run for run in load_runs(options.folders) if run.metrics.get("test")]
    frames = [pl.DataFrame([_record(run, options.commit) for run in runs])]
    if FILE.exists():
        frames.insert(0, pl.read_csv(FILE, schema_overrides={"commit": pl.String}))
    pl.concat(frames, how="vertical_relaxed").unique(maintain_order=True).write_csv(FILE)


if __name__ == "__main__":
    main()
