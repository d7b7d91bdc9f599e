"""Groups runs that differ only by seed and window, and finds the keys that tell them apart."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sessgnn.report.loading import Run
from sessgnn.runs import SWEEP_GROUPS, Config, flatten, is_incidental, settings

_TELLING_FIRST = (
    "data.name",
    "model.name",
    "model._target_",
    "head.name",
    "blend.name",
    "rerank.name",
    "protocol.name",
)
# Averaged over, or of no bearing on how a model ranks.
_NOT_SETTINGS = ("seed", "data.window", "metrics", "protocol.refit")


@dataclass
class Row:
    """One setting on one dataset.

    Attributes:
        number: Its index in the table, from 1.
        settings: All that decides its results, but the seed and the window.
        runs: One for each seed and window.
        repeats: Further runs of those seeds, which count for nothing.
        labels: The values that tell it from the other rows.
    """

    number: int
    settings: Config
    runs: list[Run] = field(default_factory=list)
    repeats: list[Run] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        pairs = [f"{key}={value}" for key, value in self.labels.items() if value]
        return " ".join(pairs) or "defaults"

    @property
    def fingerprints(self) -> dict[int | None, str]:
        """Of the data of each window in which a run has finished."""
        return {run.window: run.fingerprint for run in self.runs if run.fingerprint}

    @property
    def fingerprint(self) -> str:
        return "+".join(sorted(self.fingerprints.values()))

    @property
    def dataset(self) -> str:
        """Equal for rows that were scored on the same examples."""
        return f"{self.fingerprint} {self.settings.get('protocol.exclude_seen')}"

    def value_of(self, key: str) -> str:
        """As the command line gave it, else as the config has it."""
        if key in self.runs[0].overrides:
            return self.runs[0].overrides[key]
        key = key.replace("/", ".")
        keys = (key, f"{key}.name", f"{key}._target_")
        return _text(next((self.settings[key] for key in keys if key in self.settings), ""))

    def seeds(self, split: str) -> list[list[Run]]:
        """The runs of each seed that has a score in every window, in the windows' order."""
        by_seed = defaultdict(list)
        for run in sorted(self.runs, key=lambda run: run.window or 0):
            if run.metrics.get(split):
                by_seed[run.config.get("seed")].append(run)
        return [runs for runs in by_seed.values() if len(runs) == len(self.fingerprints)]

    def finished(self, split: str) -> list[Run]:
        return [run for runs in self.seeds(split) for run in runs]

    def by_seed(self, split: str, value: Callable[[Run], float | None]) -> np.ndarray:
        """Each seed's mean over the windows. Empty unless every run has a value."""
        values = np.array([[value(run) for run in runs] for runs in self.seeds(split)], float)
        return values.mean(1) if values.size and not np.isnan(values).any() else np.empty(0)

    def values(self, split: str, metric: str) -> np.ndarray:
        return self.by_seed(split, lambda run: run.value(split, metric))

    def mean(self, split: str, key: str) -> float | None:
        """Of a dotted key of ``metrics.json``, over the runs."""
        values = self.by_seed(split, lambda run: flatten(run.metrics).get(key))
        return float(values.mean()) if len(values) else None

    def is_seeded(self, split: str) -> bool:
        """False for a non-neural baseline."""
        return any(run.metrics.get("loss", "") is not None for run in self.finished(split))

    def add(self, run: Run) -> None:
        for index, other in enumerate(self.runs):
            if (other.config.get("seed"), other.window) == (run.config.get("seed"), run.window):
                if other.state != "finished" and run.state == "finished":
                    self.runs[index], run = run, other
                self.repeats.append(run)
                return
        self.runs.append(run)


def group_runs(runs: Sequence[Run]) -> list[Row]:
    """Runs on data with different fingerprints never share a row. Those with no config get none."""
    rows: list[Row] = []
    alike: dict[str, list[Row]] = defaultdict(list)
    for run in runs:
        if run.config:
            setting = {k: v for k, v in settings(run.config).items() if k not in _NOT_SETTINGS}
            candidates = alike[_text(sorted(setting.items()))]
            # A run that did not finish is counted with the first of its setting.
            fitting = (
                row
                for row in candidates
                if run.fingerprint in (None, row.fingerprints.get(run.window, run.fingerprint))
            )
            if (row := next(fitting, None)) is None:
                rows.append(row := Row(len(rows) + 1, setting))
                candidates.append(row)
            row.add(run)
    _label(rows)
    return rows


def _label(rows: list[Row]) -> None:
    """A typed key is shown if it differs at all. Choosing a model changes dozens of other keys, so
    those are shown only if they part rows that would look the same."""

    def distinct(values: list[str]) -> int:
        return len({(*row.labels.values(), value) for row, value in zip(rows, values, strict=True)})

    def show(key: str, values: list[str]) -> None:
        short = [_shortened(value) for value in values]
        shown = short if len(set(short)) == len(set(values)) else values
        for row, value in zip(rows, shown, strict=True):
            row.labels[key] = value

    for key in dict.fromkeys(key for row in rows for key in row.runs[0].overrides):
        values = [row.value_of(key) for row in rows]
        if (
            key not in (*_NOT_SETTINGS, *SWEEP_GROUPS)
            and not is_incidental(key)
            and values[1:] != values[:-1]
        ):
            show(key, values)
    for key in dict.fromkeys([*_TELLING_FIRST, *(key for row in rows for key in row.settings)]):
        values = [_text(row.settings.get(key, "")) for row in rows]
        if distinct(values) > distinct([""] * len(rows)):
            show(key, values)

    names = {(row.settings.get("data.name"), row.fingerprint) for row in rows if row.fingerprint}
    if len(names) > len({name for name, _ in names}):
        show("fingerprint", [row.fingerprint for row in rows])
    if rows and not rows[0].labels:
        for key in ("data", "model"):
            show(key, [row.value_of(key) for row in rows])


def _shortened(text: str) -> str:
    """A search draws numbers of seventeen digits."""
    return f"{float(text):.4g}" if re.fullmatch(r"-?\d+\.\d{9,}(e[-+]\d+)?", text) else text


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)
