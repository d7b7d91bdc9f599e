from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import polars as pl

from sessgnn.errors import SessgnnError
from sessgnn.gains import RANK_KINDS, gains, is_of_kind
from sessgnn.migrations import current_config
from sessgnn.runs import PLAN, Config, RunFolder, natural_order, read_document


@dataclass(frozen=True)
class Run:
    """One job, whatever became of it.

    Attributes:
        folder: Where it writes.
        state: ``missing`` covers jobs that never began, are running, or were interrupted.
        config: Empty if the job failed before it wrote one, and no sweep planned it.
        overrides: Its command line, by key.
        metrics: Its ``metrics.json``.
        error: Why it failed.
    """

    folder: RunFolder
    state: Literal["finished", "failed", "missing"]
    config: Config
    overrides: dict[str, str]
    metrics: dict[str, Any] = field(default_factory=dict)
    error: str = ""

    @property
    def fingerprint(self) -> str | None:
        return self.metrics.get("data", {}).get("fingerprint")

    @property
    def window(self) -> int | None:
        return self.config.get("data", {}).get("window")

    def value(self, split: str, metric: str) -> float | None:
        """As recorded; a rank metric at another cut-off comes from the ranks."""
        recorded = self.metrics.get(split, {})
        if metric in recorded or not recorded:
            return recorded.get(metric)
        if is_of_kind(metric, *RANK_KINDS) and (frame := self.ranks(split)) is not None:
            return float(gains(frame["rank"].to_numpy(), metric).mean())
        return self.metrics.get(metric) if (split, metric) == ("test", "coverage@20") else None

    def ranks(self, split: str) -> pl.DataFrame | None:
        """A row for each example, if the run kept them."""
        frame = None if self._ranks is None else self._ranks.filter(split=split)
        return frame if frame is not None and frame.height else None

    @cached_property
    def _ranks(self) -> pl.DataFrame | None:
        if not self.folder.ranks.exists():
            return None
        try:
            return pl.read_parquet(self.folder.ranks, glob=False)
        except pl.exceptions.PolarsError as error:
            raise SessgnnError(f"{self.folder.ranks} is damaged: {error}") from None


def load_runs(roots: Sequence[Path]) -> list[Run]:
    """The training runs at any depth under those folders, and those that a sweep there planned."""
    runs: dict[Path, Run] = {}
    for root in roots:
        if not root.is_dir():
            raise SessgnnError(f"{root} is not a folder.")
        planned = {
            plan.parent / job["folder"]: job
            for plan in root.rglob(PLAN)
            for job in read_document(plan).get("jobs", [])
        }
        paths = {*planned, *(folder.path for folder in RunFolder.all_under(root))}
        for path in sorted(paths, key=natural_order):
            run = _load(RunFolder(path), planned.get(path, {}))
            # `prepare` and `evaluate` write folders too.
            if "optimizer" in run.config or not run.config:
                runs.setdefault(path.resolve(), run)
    if not runs:
        raise SessgnnError(f"There is no training run under {', '.join(map(str, roots))}.")
    return list(runs.values())


def _load(folder: RunFolder, plan: dict[str, Any]) -> Run:
    config, overrides = current_config(plan.get("config", {})), _by_key(plan.get("overrides", []))
    try:
        config = folder.read_config() if folder.config.exists() else config
        if folder.metrics.exists():
            metrics = folder.read_metrics()
            overrides = _by_key(metrics.get("overrides", [])) or overrides
            return Run(folder, "finished", config, overrides, metrics)
    except SessgnnError as error:  # One damaged run must not hide the rest.
        return Run(folder, "failed", config, overrides, error=str(error))
    if folder.error.exists():
        return Run(folder, "failed", config, overrides, error=folder.read_error())
    return Run(folder, "missing", config, overrides)


def _by_key(overrides: list[str]) -> dict[str, str]:
    pairs = (override.lstrip("+").partition("=") for override in overrides)
    return {key: value.strip("'\"") for key, _, value in pairs}
