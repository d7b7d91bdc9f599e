"""A report's plots. Each dataset gets its own panel, as their metrics do not compare."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator, NullFormatter, NullLocator

from sessgnn.errors import SessgnnError
from sessgnn.files import staged
from sessgnn.report.formats import one_line
from sessgnn.report.rows import Row

_MARKERS = "osD^vP"
_COLOURS = 10
_MAX_TICKS = 12
_MAX_LABEL = 60


def write_plots(
    folder: Path, rows: Sequence[Row], split: str, metric: str, x: str | None, suffix: str
) -> list[Path]:
    """``x`` is the swept key to plot against. Default: the last one that the table shows."""
    rows = [row for row in rows if row.finished(split)]
    if not rows:
        raise SessgnnError(f"There is nothing to plot: no run has finished with {split} metrics.")
    if x is not None and not any(row.value_of(x) for row in rows):
        raise SessgnnError(f"--x {x}: no run has that key. Swept: {', '.join(rows[0].labels)}.")
    panels: dict[str | None, list[Row]] = defaultdict(list)
    for row in rows:
        panels[row.fingerprint].append(row)
    x = x or next(reversed(_varying(max(panels.values(), key=len))), None)

    plots: dict[str, Callable[[Axes, list[Row]], None]] = {
        "learning_curves": partial(_learning_curves, split=split, metric=metric),
        "accuracy_against_time": partial(_against_time, split=split, metric=metric),
    }
    if x is not None:
        plots["swept_value"] = partial(_against_value, split=split, metric=metric, key=x)
    paths = [folder / f"{name}.{suffix}" for name in plots]
    with mpl.rc_context({"text.parse_math": False, "font.size": 9}):  # A "$" in a name is text.
        for path, draw in zip(paths, plots.values(), strict=True):
            figure = Figure(figsize=(8, 4 * len(panels)), layout="constrained")
            for axes, panel in zip(
                figure.subplots(len(panels), squeeze=False).flat, panels.values(), strict=True
            ):
                draw(axes, panel)
                _finish(axes, panel[0])
            with staged(path) as draft:
                figure.savefig(draft, dpi=130, bbox_inches="tight")
    return paths


def _learning_curves(axes: Axes, rows: list[Row], split: str, metric: str) -> None:
    """The validation metric, or the training loss if there was no validation."""
    validated = any(row.finished("valid") for row in rows)
    part, name, factor = ("valid", metric, 100) if validated else ("train", "loss", 1)
    for row, label, style in zip(rows, _labels(rows), _styles(), strict=False):
        for run in row.finished(split):
            epochs = [epoch for epoch in run.metrics["history"] if name in epoch[part]]
            if epochs:
                values = [factor * epoch[part][name] for epoch in epochs]
                axes.plot([e["epoch"] for e in epochs], values, label=label, linewidth=1, **style)
                label = ""
    ylabel = f"Validation {metric.upper()} (%)" if validated else "Training loss"
    axes.set(xlabel="Epoch (a line for each seed)", ylabel=ylabel)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _against_time(axes: Axes, rows: list[Row], split: str, metric: str) -> None:
    for row, label, style in zip(rows, _labels(rows), _styles(), strict=False):
        mean, spread = _percent(row, split, metric)
        axes.errorbar(row.train_seconds(split) or 0, mean, spread, ls="", label=label, **style)
    axes.set(xlabel="Training time (s)", ylabel=_axis_name(split, metric))
    if _is_wide([row.train_seconds(split) or 0 for row in rows]):
        axes.set_xscale("log")


def _against_value(axes: Axes, rows: list[Row], split: str, metric: str, key: str) -> None:
    texts = list(dict.fromkeys(row.value_of(key) for row in rows))
    try:
        positions, is_numeric = {text: float(text) for text in texts}, True
    except ValueError:
        positions, is_numeric = {text: position for position, text in enumerate(texts)}, False
    others = [other for other in _varying(rows) if other != key]
    series: dict[str, list[Row]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: positions[row.value_of(key)]):
        series[_name(row, others)].append(row)
    is_cloud = len(series) == len(rows) > _COLOURS  # A search, in which no two trials line up.
    lines = [rows] if is_cloud else list(series.values())
    labels = [""] if is_cloud else _labels([members[0] for members in lines], others)
    for members, label, style in zip(lines, labels, _styles(), strict=False):
        means, spreads = zip(*(_percent(row, split, metric) for row in members), strict=True)
        xs = [positions[row.value_of(key)] for row in members]
        line = "-" if is_numeric and not is_cloud else ""
        axes.errorbar(xs, means, spreads, ls=line, label=label, **style)

    if is_numeric and _is_wide(list(positions.values())):
        least = min(abs(position) for position in positions.values() if position)
        axes.set_xscale("symlog", linthresh=least, linscale=0.5)
        axes.autoscale_view()
    if not is_numeric or (len(texts) <= _MAX_TICKS and not is_cloud):
        tilt = 30 * (sum(map(len, texts)) > 50)
        labels = [one_line(text) for text in texts]
        axes.set_xticks(
            list(positions.values()), labels, rotation=tilt, ha="right" if tilt else "center"
        )
        axes.xaxis.set_minor_locator(NullLocator())
    axes.set(xlabel=one_line(key), ylabel=_axis_name(split, metric))


def _finish(axes: Axes, row: Row) -> None:
    axes.set_title(one_line(f"{row.settings.get('data.name')} ({row.fingerprint})"))
    axes.grid(alpha=0.3)
    if isinstance(axes.xaxis.get_major_formatter(), LogFormatter):  # It would write TeX.
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
    entries = len(axes.get_legend_handles_labels()[0])
    if entries:
        columns = 1 + (entries - 1) // 24
        axes.legend(
            frameon=False, fontsize=7, loc="upper left", bbox_to_anchor=(1, 1), ncols=columns
        )


def _varying(rows: list[Row]) -> list[str]:
    return [key for key in rows[0].labels if len({row.labels[key] for row in rows}) > 1]


def _name(row: Row, keys: list[str]) -> str:
    return one_line(" ".join(f"{key}={row.labels[key]}" for key in keys if row.labels[key]))


def _labels(rows: list[Row], keys: list[str] | None = None) -> list[str]:
    """Names that would crowd out the plot give way to the table's row numbers."""
    keys = _varying(rows) if keys is None else keys
    names = [_name(row, keys) or "defaults" * bool(keys) for row in rows]
    return names if max(map(len, names)) <= _MAX_LABEL else [f"Row {row.number}" for row in rows]


def _percent(row: Row, split: str, metric: str) -> tuple[float, float]:
    values = 100 * row.values(split, metric)
    return values.mean(), values.std(ddof=1) if len(values) > 1 else 0.0


def _axis_name(split: str, metric: str) -> str:
    return f"{'Test' if split == 'test' else 'Validation'} {metric.upper()} (%)"


def _is_wide(values: Sequence[float]) -> bool:
    sizes = np.abs([value for value in values if value])
    return len(sizes) > 0 and sizes.max() > 15 * sizes.min()


def _styles() -> Iterator[dict[str, Any]]:
    for number in count():
        marker = _MARKERS[number // _COLOURS % len(_MARKERS)]
        yield {"color": f"C{number % _COLOURS}", "marker": marker, "markersize": 5}
