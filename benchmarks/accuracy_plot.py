"""Draws docs/accuracy-against-time.png from benchmarks/results/accuracy.csv."""

from statistics import median

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from benchmarks.accuracy import CORE, DATASETS, METRICS, Setting, settings
from benchmarks.results import REPOSITORY

_PANELS = ("diginetica", "tmall")
_COUNTING_SECONDS = 5
# Of the median. One far weaker model would squeeze all the others together.
_LEAST_SHARE = 0.75


def draw() -> None:
    figure = Figure(figsize=(11, 9), layout="constrained")
    found = [setting for setting in settings() if not setting["study"]]
    for row, metric in zip(figure.subplots(len(METRICS), len(_PANELS)), METRICS, strict=True):
        for axes, data in zip(row, _PANELS, strict=True):
            _panel(axes, [setting for setting in found if setting["data"] == data], metric)
            axes.set_title(DATASETS[data])
    figure.savefig(REPOSITORY / "docs/accuracy-against-time.png", dpi=90)


def _panel(axes: Axes, found: list[Setting], metric: str) -> None:
    trained = [setting for setting in found if setting["train_seconds"] >= _COUNTING_SECONDS]
    least = _LEAST_SHARE * median(setting[metric] for setting in trained)
    for setting in trained:
        if setting[metric] >= least:
            point = (setting["train_seconds"], setting[metric])
            colour = "C3" if setting["name"] in CORE else "C0"
            axes.plot(*point, "o", color=colour, markersize=5)
            axes.annotate(setting["name"], point, (4, -3), textcoords="offset points", size=8)
    best = max((setting for setting in found if setting not in trained), key=lambda s: s[metric])
    axes.axhline(best[metric], color="0.6", ls="--", lw=1, label=f"{best['name']}, which counts")
    axes.legend(loc="lower right", frameon=False, fontsize=8)
    axes.set(xscale="log", xlabel="Training on one core (s)", ylabel=f"Test {metric.upper()} (%)")
    axes.margins(x=0.12)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
