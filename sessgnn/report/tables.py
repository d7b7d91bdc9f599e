"""What a report says, apart from how it is printed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from sessgnn.report.comparisons import Outcomes, compare, reference_rows
from sessgnn.report.loading import Run
from sessgnn.report.rows import Row
from sessgnn.report.significance import RESAMPLES

Kind = Literal["text", "count", "percent", "spread", "difference", "p", "seconds"]

_LENGTHS = {"1": 1, "2-5": 2, "6-10": 6, "11+": 11}
_POPULARITIES = {"unseen": 0, "1-9": 1, "10-99": 10, "100+": 100}
BREAKDOWNS = {
    "length": ("length", {"1-5": 1, "6+": 6}),
    "length-fine": ("length", _LENGTHS),
    "repeat": ("repeat", {"new": 0, "repeat": 1}),
    "popularity": ("popularity", _POPULARITIES),
}
"""By name: a column of the ranks file, and each group's least value."""


@dataclass(frozen=True)
class Column:
    """Shares are fractions. A ``spread`` belongs to the column before it. None is a blank."""

    key: str
    title: str
    kind: Kind
    values: list[Any]


@dataclass(frozen=True)
class Table:
    caption: str
    columns: list[Column]
    notes: list[str]


def summary_table(
    rows: Sequence[Row],
    runs: Sequence[Run],
    split: str,
    metrics: Sequence[str],
    against: Sequence[str] = (),
) -> Table:
    references = reference_rows(rows, split, against)
    compared = compare(rows, references, split, metrics)
    columns = _label_columns(rows, range(len(rows)))
    columns.append(Column("seeds", "Seeds", "count", [len(row.finished(split)) for row in rows]))
    for state in ("failed", "missing"):
        counts = [sum(run.state == state for run in row.runs) for row in rows]
        if any(counts):
            columns.append(Column(state, state.title(), "count", counts))

    for which, name in enumerate(metrics):
        seeds = [row.values(split, name) for row in rows]
        spreads = [values.std(ddof=1) if len(values) > 1 else None for values in seeds]
        columns.append(Column(name, name.upper(), "percent", [_mean(values) for values in seeds]))
        columns.append(Column(f"{name}_sd", "", "spread", spreads))
        if compared:
            difference, p = (
                [compared[at][part][which] if at in compared else None for at in range(len(rows))]
                for part in (0, 1)
            )
            columns.append(Column(f"{name}_difference", "Diff.", "difference", difference))
            columns.append(Column(f"{name}_p", "p", "p", p))

    coverage = [_mean([run.metrics.get("coverage@20") for run in row.runs]) for row in rows]
    if split == "test" and any(value is not None for value in coverage):
        columns.append(Column("coverage@20", "Cover@20", "percent", coverage))
    seconds = [row.train_seconds(split) for row in rows]
    columns.append(Column("train_seconds", "Train s", "seconds", seconds))

    caption = f"Split: {split}. Percent; mean and standard deviation over seeds."
    if compared:
        numbers = ", ".join(str(index + 1) for index in references.values())
        caption += (
            f" Diff. is against row {numbers}{', each for its data' * (len(references) > 1)};"
            f" p is from {RESAMPLES:,} sign flips of whole sessions, with Holm's correction."
        )
    notes = _run_notes(rows, runs, split)
    untested = [
        str(index + 1)
        for index, row in enumerate(rows)
        if row.finished(split)
        and references.get(row.fingerprint or "", index) != index
        and index not in compared
    ]
    if untested:
        notes.append(
            f"No paired test for row {', '.join(untested)}: both rows need a ranks.parquet for the "
            "same examples."
        )
    return Table(caption, columns, notes)


def breakdown_table(
    rows: Sequence[Row], runs: Sequence[Run], split: str, metrics: Sequence[str], by: str
) -> Table:
    """A line for each row and each group of examples."""
    source, groups = BREAKDOWNS[by]
    indices, names, sizes, means = [], [], [], []
    notes = _run_notes(rows, runs, split)
    for index, row in enumerate(rows):
        outcomes = Outcomes.of(row, split, metrics)
        if outcomes is None:
            notes.append(f"Row {index + 1} is left out: it has no ranks on {split}.")
            continue
        values = outcomes.examples[source].cast(pl.Int64).to_numpy()
        group = np.digitize(values, list(groups.values())) - 1
        for number in np.unique(group):
            indices.append(index)
            names.append(list(groups)[number])
            sizes.append(int((group == number).sum()))
            means.append(outcomes.gains[group == number].mean(0))
    columns = [
        *_label_columns(rows, indices),
        Column(source, source.title(), "text", names),
        Column("examples", "Examples", "count", sizes),
        *(
            Column(name, name.upper(), "percent", [mean[which] for mean in means])
            for which, name in enumerate(metrics)
        ),
    ]
    return Table(f"Split: {split}, by {source}. Percent; mean over seeds.", columns, notes)


def _label_columns(rows: Sequence[Row], indices: Sequence[int]) -> list[Column]:
    keys = rows[0].labels if rows else {}
    return [
        Column("row", "Row", "count", [index + 1 for index in indices]),
        *(Column(key, key, "text", [rows[index].labels[key] for index in indices]) for key in keys),
    ]


def _run_notes(rows: Sequence[Row], runs: Sequence[Run], split: str) -> list[str]:
    repeats = {id(run) for row in rows for run in row.repeats}
    notes = []
    for run in runs:
        if id(run) in repeats:
            notes.append(f"Not counted, as another run has its setting and seed: {run.folder.path}")
        elif run.state == "failed":
            notes.append(f"Failed: {run.folder.path}: {run.error}")
        elif run.state == "missing":
            notes.append(f"Missing (not begun, running or interrupted): {run.folder.path}")
        elif not run.metrics.get(split):
            notes.append(f"Not evaluated on {split}: {run.folder.path}")
    return notes


def _mean(values: Sequence[float | None] | np.ndarray) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None
