"""What a report says, apart from how it is printed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from sessgnn.gains import RANK_KINDS, is_of_kind, is_share, title_of
from sessgnn.report.comparisons import compare, references
from sessgnn.report.loading import Run
from sessgnn.report.results import Result, results_of, subject_of
from sessgnn.report.rows import Row
from sessgnn.significance import holm

Kind = Literal["text", "count", "percent", "number", "spread", "difference", "p", "seconds"]


@dataclass(frozen=True)
class Column:
    """Shares are fractions. A ``spread`` belongs to the column before it. None is a blank.

    Attributes:
        group: A heading over this column and its neighbours of the same group.
        marks: By line: any of ``best``, ``second``, ``better`` and ``worse``.
        gain: A relative gain, for a last line.
    """

    key: str
    title: str
    kind: Kind
    values: list[Any]
    group: str = ""
    marks: dict[int, list[str]] = field(default_factory=dict)
    gain: float | None = None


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
    scores = _scores(results_of(rows, split, metrics), metrics, against)
    columns = _label_columns(rows)
    columns.append(Column("seeds", "Seeds", "count", [len(row.seeds(split)) for row in rows]))
    if has_windows(rows):
        columns.append(Column("windows", "Windows", "count", [len(r.fingerprints) for r in rows]))
    for state in ("failed", "missing"):
        counts = [sum(run.state == state for run in row.runs) for row in rows]
        if any(counts):
            columns.append(Column(state, state.title(), "count", counts))
    columns += scores.columns

    costs: list[tuple[str, str, Kind]] = [
        ("timing.train_seconds", "Train s", "seconds"),
        ("parameters", "Parameters", "count"),
    ]
    if split == "test":
        costs.insert(0, ("coverage@20", "Cover@20", "percent"))
        costs.append(("timing.test_examples_per_second", "Tested/s", "count"))
    for key, title, kind in costs:
        means = [row.mean(split, key) for row in rows]
        if key not in metrics and any(mean is not None for mean in means):
            values = [round(m) if kind == "count" and m is not None else m for m in means]
            columns.append(Column(key.removeprefix("timing."), title, kind, values))
    caption = f"Split: {split}. {units(rows, metrics)}{scores.caption}"
    return Table(caption, columns, run_notes(rows, runs, split) + scores.notes)


def breakdown_table(
    rows: Sequence[Row],
    runs: Sequence[Run],
    split: str,
    metrics: Sequence[str],
    by: str,
    against: Sequence[str] = (),
) -> Table:
    """A line for each row and each group of examples."""
    results, source = results_of(rows, split, metrics, by), subject_of(by)
    scores = _scores(results, metrics, against)
    sizes = [result.outcomes and result.outcomes.examples.height for result in results]
    columns = [
        *_label_columns([result.row for result in results]),
        Column(source, source.title(), "text", [result.group for result in results]),
        Column("examples", "Examples", "count", sizes),
        *scores.columns,
    ]
    left_out = sorted({row.number for row in rows} - {result.row.number for result in results})
    notes = [f"Row {number} is left out: it has no ranks on {split}." for number in left_out]
    caption = f"Split: {split}, by {source}. {units(rows, metrics)}{scores.caption}"
    return Table(caption, columns, run_notes(rows, runs, split) + notes + scores.notes)


def _scores(results: Sequence[Result], metrics: Sequence[str], against: Sequence[str]) -> Table:
    """Each metric's columns, with what is to be said of their tests."""
    bases = references(results, against)
    compared = {k: v for base in bases.values() for k, v in compare(results, base, metrics).items()}
    adjusted = dict(zip(compared, holm([c.p for c in compared.values()]), strict=True))
    columns = []
    for name in metrics:
        columns += metric_columns(results, name, name)
        keys = [(index, name) for index in range(len(results))]
        if any(key in compared for key in keys):
            differences = [compared[key].difference if key in compared else None for key in keys]
            columns.append(Column(f"{name}_difference", "Diff.", "difference", differences))
            columns.append(Column(f"{name}_p", "p", "p", list(map(adjusted.get, keys))))

    def numbers(indices: Any) -> str:
        return ", ".join(map(str, sorted({results[index].row.number for index in indices})))

    caption, notes = "", []
    if compared:
        each = ", each for its data" * (len({dataset for dataset, _ in bases}) > 1)
        caption = (
            f" Diff. is against row {numbers(bases.values())}{each}; p covers the luck of sessions "
            "and of seeds, with Holm's correction."
        )
    if lacking := numbers(index for (index, _), c in compared.items() if c.lacks_seeds):
        caption += f" With one seed, that of row {lacking} covers sessions only."
    if untested := numbers(
        index
        for index, result in enumerate(results)
        for name in metrics
        if is_of_kind(name, *RANK_KINDS) and result.mean(name) is not None
        if bases.get(result.panel, index) != index and (index, name) not in compared
    ):
        notes.append(
            f"No paired test for row {untested}: both rows need a ranks.parquet for the same "
            "examples."
        )
    return Table(caption, columns, notes)


def metric_columns(results: Sequence[Result | None], metric: str, key: str) -> list[Column]:
    means = [result and result.mean(metric) for result in results]
    return [
        Column(key, title_of(metric), "percent" if is_share(metric) else "number", means),
        Column(f"{key}_sd", "", "spread", [result and result.spread(metric) for result in results]),
    ]


def has_windows(rows: Sequence[Row]) -> bool:
    return any(row.settings.get("data.windows", 1) > 1 for row in rows)


def units(rows: Sequence[Row], metrics: Sequence[str]) -> str:
    unit = "Percent" if all(map(is_share, metrics)) else "Shares in percent"
    windows = ", each averaged over the windows" * has_windows(rows)
    return f"{unit}; mean and standard deviation over seeds{windows}."


def _label_columns(rows: Sequence[Row]) -> list[Column]:
    keys = rows[0].labels if rows else {}
    return [
        Column("row", "Row", "count", [row.number for row in rows]),
        *(Column(key, key, "text", [row.labels[key] for row in rows]) for key in keys),
    ]


def run_notes(rows: Sequence[Row], runs: Sequence[Run], split: str) -> list[str]:
    repeats = {id(run) for row in rows for run in row.repeats}
    counted = {id(run) for row in rows for run in row.finished(split)}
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
        elif id(run) not in counted:
            notes.append(f"Not counted, as its seed lacks another window: {run.folder.path}")
    return notes
