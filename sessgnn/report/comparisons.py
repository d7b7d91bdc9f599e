from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from sessgnn.errors import SessgnnError
from sessgnn.gains import gains
from sessgnn.report.rows import Row
from sessgnn.report.significance import holm, paired_p_values


@dataclass(frozen=True)
class Outcomes:
    """A row's ``examples``, and their ``gains [examples, metrics]``, averaged over its seeds."""

    examples: pl.DataFrame
    gains: np.ndarray

    @classmethod
    def of(cls, row: Row, split: str, metrics: Sequence[str]) -> "Outcomes | None":
        """None unless every finished run kept its ranks."""
        found = [run.ranks(split) for run in row.finished(split)]
        frames = [frame for frame in found if frame is not None and frame.height]
        if not frames or len(frames) < len(found):
            return None
        ranks = np.stack([frame["rank"].to_numpy() for frame in frames])
        return cls(frames[0], np.stack([gains(ranks, name).mean(0) for name in metrics], axis=1))

    def pairs_with(self, other: "Outcomes") -> bool:
        return self.examples["session", "length"].equals(other.examples["session", "length"])


def reference_rows(rows: Sequence[Row], split: str, against: Sequence[str]) -> dict[str, int]:
    """For each dataset's fingerprint, the index of its first row that fits ``against``: a row's
    number, or ``KEY=VALUE`` conditions."""
    references: dict[str, int] = {}
    for index, row in enumerate(rows):
        conditions = (condition.partition("=") for condition in against)
        fits = all(
            _same(row.value_of(key), value) if equals else key == str(index + 1)
            for key, equals, value in conditions
        )
        if fits and row.fingerprint and row.finished(split):
            references.setdefault(row.fingerprint, index)
    if against and not references:
        names = "".join(f"\n  {index}: {row.name}" for index, row in enumerate(rows, 1))
        raise SessgnnError(f"--against {' '.join(against)} fits no finished row. Rows:{names}")
    return references


def _same(first: str, second: str) -> bool:
    try:
        return float(first) == float(second)
    except ValueError:
        return first.lower() == second.lower()


def compare(
    rows: Sequence[Row], references: dict[str, int], split: str, metrics: Sequence[str]
) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """By index, a row's differences from its dataset's reference, and their p-values. These are
    adjusted over all rows and metrics."""
    indices, differences, p_values = [], [], []
    for fingerprint, reference in references.items():
        base = Outcomes.of(rows[reference], split, metrics)
        columns = []
        for index, row in enumerate(rows):
            if base is None or index == reference or row.fingerprint != fingerprint:
                continue
            outcomes = Outcomes.of(row, split, metrics)
            if outcomes is not None and outcomes.pairs_with(base):
                indices.append(index)
                columns.append(outcomes.gains - base.gains)
        if base is not None and columns:
            joined = np.hstack(columns)
            differences.append(joined.mean(0))
            p_values.append(paired_p_values(joined, base.examples["session"].to_numpy()))
    if not indices:
        return {}
    shape = (len(indices), len(metrics))
    pairs = np.hstack(differences).reshape(shape), holm(np.hstack(p_values)).reshape(shape)
    return dict(zip(indices, zip(*pairs, strict=True), strict=True))
