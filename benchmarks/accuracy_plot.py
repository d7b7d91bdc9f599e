"""Draws docs/accuracy-against-time.png from benchmarks/results/accuracy.csv."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.accuracy import CORE, DATASETS, METRICS, Setting, settings
from benchmarks.results import REPOSITORY

_PANELS = ("diginetica", "tmall")
_LEAST_SECONDS = 0.1
_LEAST_SHARE = 0.5


def draw() -> None:
    figure = Figure(figsize=(12, 10), layout="constrained")
    found = [setting for setting in settings() if not setting["study"]]
    for row, metric in zip(figure.subplots(len(METRICS), len(_PANELS)), METRICS, strict=True):
        for axes, data in zip(row, _PANELS, strict=True):
            _panel(axes, [setting for setting in found if setting["data"] == data], metric)
            axes.set_title(DATASETS[data])
    figure.savefig(REPOSITORY / "docs/accuracy-against-time.png", dpi=90)


def _panel(axes: Axes, found: list[Setting], metric: str) -> None:
    """Names stand in a column on the right, in the order of their points, so none overlap."""
    found = sorted(found, key=lambda setting: setting[metric])
    found = [setting for setting in found if setting[metric] >= _LEAST_SHARE * found[-1][metric]]
    for place, setting in enumerate(found):
        point = (max(setting["train_seconds"], _LEAST_SECONDS), setting[metric])
        colour = "C3" if setting["name"] in CORE else "C0"
        is_sampled = "sampled_softmax" in (setting["overrides"] or "")
        axes.plot(*point, "o", color=colour, fillstyle="none" if is_sampled else "full")
        axes.annotate(
            setting["name"],
            point,
            (1.03, (place + 0.5) / len(found)),
            textcoords="axes fraction",
            color=colour,
            va="center",
            arrowprops={"arrowstyle": "-", "color": "0.8", "lw": 0.6, "relpos": (0, 0.5)},
        )
    axes.set(xscale="log", xlabel="Training on one core (s)", ylabel=f"Test {metric.upper()} (%)")
    axes.xaxis.set_major_formatter("{x:g}")
