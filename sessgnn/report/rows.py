"""Groups runs that differ only by seed, and finds the few keys that tell the groups apart."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sessgnn.report.loading import Run
from sessgnn.runs import SWEEP_GROUPS, Config, is_incidental, settings

_TELLING_FIRST = (
    "data.name",
    "model.name",
    "model._target_",
    "head.name",
    "blend.name",
    "protocol.name",
)


@dataclass
class Row:
    """One setting on one dataset.

    Attributes:
        number: Its index in the table, from 1.
        settings: All that decides its results, but the seed.
        fingerprint: Of its data. None if no run has finished.
        runs: One for each seed.
        repeats: Further runs of those seeds, which count for nothing.
        labels: The values that tell it from the other rows.
    """

    number: int
    settings: Config
    fingerprint: str | None
    runs: list[Run] = field(default_factory=list)
    repeats: list[Run] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        pairs = [f"{key}={value}" for key, value in self.labels.items() if value]
        return " ".join(pairs) or "defaults"

    def value_of(self, key: str) -> str:
        """As the command line gave it, else as the config has it."""
        if key in self.runs[0].overrides:
            return self.runs[0].overrides[key]
        key = key.replace("/", ".")
        keys = (key, f"{key}.name", f"{key}._target_")
        return _text(next((self.settings[key] for key in keys if key in self.settings), ""))

    def finished(self, split: str) -> list[Run]:
        return [run for run in self.runs if run.metrics.get(split)]

    def values(self, split: str, metric: str) -> np.ndarray:
        """The metric of each seed."""
        return np.array([run.metrics[split][metric] for run in self.finished(split)])

    def train_seconds(self, split: str) -> float | None:
        seconds = [run.metrics["timing"]["train_seconds"] for run in self.finished(split)]
        return float(np.mean(seconds)) if seconds else None

    def add(self, run: Run) -> None:
        for index, other in enumerate(self.runs):
            if other.config.get("seed") == run.config.get("seed"):
                if other.state != "finished" and run.state == "finished":
                    self.runs[index], run = run, other
                self.repeats.append(run)
                return
        self.runs.append(run)


def group_runs(runs: Sequence[Run]) -> list[Row]:
    """Runs on data with different fingerprints never share a row. Those with no config get none."""
    setting_of = {
        id(run): {key: value for key, value in settings(run.config).items() if key != "seed"}
        for run in runs
    }
    name_of = {key: _text(sorted(setting.items())) for key, setting in setting_of.items()}
    # A run that did not finish is counted with the first of its setting that did.
    known = {name_of[id(run)]: run.fingerprint for run in reversed(runs) if run.fingerprint}
    rows: dict[tuple[str, str | None], Row] = {}
    for run in runs:
        if run.config:
            name = name_of[id(run)]
            fingerprint = run.fingerprint or known.get(name)
            new = Row(len(rows) + 1, setting_of[id(run)], fingerprint)
            rows.setdefault((name, fingerprint), new).add(run)
    _label(list(rows.values()))
    return list(rows.values())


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
        if key not in ("seed", *SWEEP_GROUPS) and not is_incidental(key) and len(set(values)) > 1:
            show(key, values)
    for key in dict.fromkeys([*_TELLING_FIRST, *(key for row in rows for key in row.settings)]):
        values = [_text(row.settings.get(key, "")) for row in rows]
        if distinct(values) > distinct([""] * len(rows)):
            show(key, values)

    names = {(row.settings.get("data.name"), row.fingerprint) for row in rows if row.fingerprint}
    if len(names) > len({name for name, _ in names}):
        show("fingerprint", [row.fingerprint or "" for row in rows])
    if rows and not rows[0].labels:
        for key in ("data", "model"):
            show(key, [row.value_of(key) for row in rows])


def _shortened(text: str) -> str:
    """A search draws numbers of seventeen digits."""
    return f"{float(text):.4g}" if re.fullmatch(r"-?\d+\.\d{9,}(e[-+]\d+)?", text) else text


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)
