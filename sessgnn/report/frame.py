import json
import os
from pathlib import Path
from typing import Any

import polars as pl

from sessgnn.report.loading import Run, load_runs
from sessgnn.runs import flatten


def load_results(*folders: str | os.PathLike[str]) -> pl.DataFrame:
    """A row for each training run under those folders, at any depth.

    The columns are ``folder``, ``state``, ``data``, ``model`` and ``seed``; then the run's
    ``metrics.json`` by dotted key, such as ``test.hr@20``; then its config, such as
    ``config.optimizer.lr``. What a run lacks is null.
    """
    records = [_record(run) for run in load_runs([Path(f).expanduser() for f in folders])]
    keys = dict.fromkeys(key for record in records for key in record)
    ordered = sorted(keys, key=lambda key: key.startswith("config."))
    return pl.DataFrame([_column(key, [record.get(key) for record in records]) for key in ordered])


def _record(run: Run) -> dict[str, Any]:
    config = flatten(run.config, "config.")
    return {
        "folder": str(run.folder.path),
        "state": run.state,
        "data": config.get("config.data.name"),
        "model": config.get("config.model._target_") or config.get("config.model.name"),
        "seed": config.get("config.seed"),
        **flatten({key: value for key, value in run.metrics.items() if key != "history"}),
        **config,
    }


def _column(name: str, values: list[Any]) -> pl.Series:
    """Numbers, flags or text; a column that mixes those, or holds lists, is text."""
    kinds = {type(value) for value in values if value is not None}
    if kinds <= {int, float} or kinds == {bool}:
        return pl.Series(name, values, pl.Float64 if float in kinds else None)
    texts = [v if v is None or isinstance(v, str) else json.dumps(v, default=str) for v in values]
    return pl.Series(name, texts, pl.String)
