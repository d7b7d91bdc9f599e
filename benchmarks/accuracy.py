"""The manual's accuracy tables, from benchmarks/results/accuracy.csv."""

from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.results import FOLDER, Rows
from sessgnn.report.names import DATASETS

FILE = FOLDER / "accuracy.csv"
METRICS = ("hr@20", "mrr@20")
CORE = {"sgnn_hn": "SGNN-HN", "cotrec": "COTREC", "dhcn": "S²-DHCN", "best": "`experiment=best`"}

Setting = dict[str, Any]


def read_runs(file: Path = FILE) -> pl.DataFrame:
    texts = dict.fromkeys(("commit", "overrides", "study"), pl.String)
    return pl.read_csv(file, schema_overrides=texts, infer_schema_length=None)


def settings(file: Path = FILE) -> list[Setting]:
    """Means over seeds. Of two runs of a setting and seed, the later counts."""
    keys = ["data", "model", "head", "experiment", "overrides"]
    quoted = pl.read_csv(FOLDER / "published.csv")
    published = {(data, name): figures for data, name, *figures in quoted.rows()}
    means = (
        read_runs(file)
        .unique([*keys, "seed"], keep="last", maintain_order=True)
        .group_by(keys, maintain_order=True)
        .agg(
            pl.col("^(hr|mrr)@20.*$").mean() * 100,
            (pl.col(METRICS).std() * 100).name.suffix("_sd"),
            pl.mean("train_seconds"),
            pl.first("study"),
            seeds=pl.len(),
        )
        .with_columns(name=pl.when(experiment="none").then("model").otherwise("experiment"))
    )
    return [{**s, "published": published.get((s["data"], s["name"]))} for s in means.to_dicts()]


def table(kind: str, *arguments: str) -> Rows:
    """What ``<!-- table: accuracy KIND ARGUMENTS -->`` stands for."""
    tables: dict[str, Any] = {
        "papers": _papers,
        "headline": _headline,
        "others": _others,
        "study": _study,
        "by": _by,
    }
    return tables[kind](settings(), *arguments)


def _papers(found: list[Setting]) -> Rows:
    return [
        {**_names(s), **_measured(s), "Published": _pair(s["published"]), "Gap": _gap(s)}
        for s in _core(found)
    ]


def _headline(found: list[Setting]) -> Rows:
    return [
        {
            **_names(s),
            "Measured": _pair([s[metric] for metric in METRICS]),
            "Published": _pair(s["published"]),
            "Training, min": round(s["train_seconds"] / 60),
        }
        for s in _core(found)
    ]


def _others(found: list[Setting], data: str) -> Rows:
    core = _core(found)
    others = [s for s in found if s["data"] == data and not s["study"] and s not in core]
    return [
        {"Options": _options(s), **_measured(s), "Published": _pair(s["published"])}
        for s in sorted(others, key=lambda s: -s["hr@20"])
    ]


def _study(found: list[Setting], data: str, model: str, *studies: str) -> Rows:
    """Those studies' rows, each against the whole model under the same ``recipe=plain``."""
    whole = _default([s for s in found if "recipe=plain" in (s["overrides"] or "")], data, model)
    return [
        {
            "Change": f"`{s['overrides'].removeprefix(whole['overrides']).strip()}`"
            if s["study"]
            else "None",
            **_measured(s),
            "Difference": _pair([s[m] - whole[m] for m in METRICS], "+") if s["study"] else None,
        }
        for s in [whole, *(s for s in found if s["data"] == data and s["study"] in studies)]
    ]


def _by(found: list[Setting], groups: str, data: str, *names: str) -> Rows:
    """Those models on each of the comma-separated groups of test examples."""
    chosen = [_default(found, data, name) for name in names]
    return [
        {"Options": _options(s)}
        | {g.title(): _pair([s[f"{m}_{g}"] for m in METRICS]) for g in groups.split(",")}
        for s in chosen
    ]


def _core(found: list[Setting]) -> list[Setting]:
    """The default recipes of the core models, where there is a published figure to reach."""
    core = [s for s in found if s["name"] in CORE and s["published"] and not s["overrides"]]
    return sorted(core, key=lambda s: (list(CORE).index(s["name"]), [*DATASETS].index(s["data"])))


def _default(found: list[Setting], data: str, name: str) -> Setting:
    fitting = (s for s in found if (s["data"], s["name"]) == (data, name))
    return min(fitting, key=lambda s: len(s["overrides"] or ""))


def _names(setting: Setting) -> dict[str, str]:
    return {"Model": CORE[setting["name"]], "Data": DATASETS[setting["data"]]}


def _options(setting: Setting) -> str:
    options = [f"experiment={setting['experiment']}"]
    if setting["experiment"] == "none":
        options = [f"model={setting['model']}", f"head={setting['head']}"]
    options = [option for option in options if option != "head=none"]
    return f"`{' '.join(filter(None, [*options, setting['overrides']]))}`"


def _measured(setting: Setting) -> dict[str, Any]:
    def cell(metric: str) -> str:
        spread = setting[f"{metric}_sd"]
        return f"{setting[metric]:.2f}" + ("" if spread is None else f" ± {spread:.2f}")

    return {
        "Seeds": setting["seeds"],
        "Training, s": round(setting["train_seconds"], 1),
        **{metric.upper(): cell(metric) for metric in METRICS},
    }


def _gap(setting: Setting) -> str | None:
    gaps = zip(METRICS, setting["published"], strict=True)
    return _pair([setting[metric] - quoted for metric, quoted in gaps], "+")


def _pair(values: list[float] | None, sign: str = "") -> str | None:
    return " / ".join(f"{value:{sign}.2f}" for value in values) if values else None
