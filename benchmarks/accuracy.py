"""The manual's accuracy tables, from benchmarks/results/accuracy.csv."""

from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.results import FOLDER, Rows
from sessgnn.report.names import DATASETS

FILE = FOLDER / "accuracy.csv"
TRIALS_FILE = FOLDER / "trials.csv"
METRICS = ("hr@20", "mrr@20")
CORE = {"sgnn_hn": "SGNN-HN", "cotrec": "COTREC", "dhcn": "S²-DHCN", "best": "`experiment=best`"}
_TEXTS = {"commit", "overrides", "study", "trial"}

Setting = dict[str, Any]


def read_runs(file: Path = FILE) -> pl.DataFrame:
    header = pl.read_csv(file, n_rows=0).columns
    texts = {name: pl.String for name in header if name in _TEXTS}
    return pl.read_csv(file, schema_overrides=texts, infer_schema_length=None)


def settings(file: Path = FILE) -> list[Setting]:
    """Means over seeds. Of two runs of a setting and seed, the later counts."""
    keys = ["data", "model", "head", "experiment", "overrides"]
    published = {(q["data"], q["model"]): [q[m] for m in METRICS] for q in _quoted().to_dicts()}
    means = (
        read_runs(file)
        .unique([*keys, "seed"], keep="last", maintain_order=True)
        .group_by(keys, maintain_order=True)
        .agg(
            pl.col("^(hr|mrr)@20.*$").mean() * 100,
            (pl.col(METRICS).std() * 100).name.suffix("_sd"),
            pl.mean("train_seconds"),
            pl.first("study"),
            runs=pl.struct("seed", *METRICS, "train_seconds"),
            seeds=pl.len(),
        )
        .with_columns(name=pl.when(experiment="none").then("model").otherwise("experiment"))
    )
    return [{**s, "published": published.get((s["data"], _paper_of(s)))} for s in means.to_dicts()]


def study_settings(found: list[Setting], study: str) -> list[Setting]:
    """Those on the recipe with which the study was last run."""
    own = [s for s in found if s["study"] == study]
    return [s for s in own if _unchanged(found, s) is _unchanged(found, own[-1])]


def options_of(setting: Setting) -> list[str]:
    options = [f"experiment={setting['experiment']}"]
    if setting["experiment"] == "none":
        options = [f"model={setting['model']}", f"head={setting['head']}"]
    options = [option for option in options if option != "head=none"]
    return options + (setting["overrides"] or "").split()


def table(kind: str, *arguments: str) -> Rows:
    """What ``<!-- table: accuracy KIND ARGUMENTS -->`` stands for."""
    tables: dict[str, Any] = {
        "papers": _papers,
        "authors": _authors,
        "variants": _variants,
        "sources": _sources,
        "tuned": _tuned,
        "transferred": _transferred,
        "study": _study,
        "by": _by,
    }
    return tables[kind](settings(), *arguments)


def _papers(found: list[Setting]) -> Rows:
    return [_names(s) | _against_paper(s) for s in _core(found)]


def _authors(found: list[Setting]) -> Rows:
    return [
        {"Options": _options(s), "Data": DATASETS[s["data"]], **_against_paper(s)}
        for s in found
        if _paper_of(s) != s["name"]
    ]


def tuned_settings(found: list[Setting], data: str) -> list[Setting]:
    """Each model under its best trial, or with the fewest options if it has had no trials.
    Other data than Tmall takes Diginetica's trials."""
    trials = read_runs(TRIALS_FILE).filter(data="tmall" if data == "tmall" else "diginetica")
    own = [s for s in found if (s["data"], s["name"], s["head"]) == (data, s["model"], "none")]
    tuned = []
    for model in dict.fromkeys(s["model"] for s in own):
        tried = trials.filter(model=model).sort(pl.sum_horizontal(METRICS), descending=True)
        if tried.is_empty():
            fitting = [_default(own, data, model)]
        else:
            best = (model, tried["overrides"][0])
            fitting = [s for s in own if (s["model"], s["overrides"]) == best]
        tuned += [s | {"trials": len(tried)} for s in fitting]
    return sorted(tuned, key=lambda s: -s["hr@20"])


def _tuned(found: list[Setting], data: str) -> Rows:
    def untuned(model: str) -> str | None:
        plain = [s for s in _outside_trials(found, data, model) if s["head"] == "none"]
        return _scores(_default(plain, data, model)) if plain else None

    return [
        {
            "Model": f"`{s['name']}`",
            "Trials": s["trials"],
            **{metric.upper(): f"{s[metric]:.2f}" for metric in METRICS},
            "Untuned": untuned(s["name"]) if s["trials"] else None,
            "Published": _pair(s["published"]),
            "Options": s["overrides"] and f"`{s['overrides']}`",
        }
        for s in tuned_settings(found, data)
    ]


def _transferred(found: list[Setting], *datasets: str) -> Rows:
    rows: dict[str, dict[str, Any]] = {}
    for data in datasets:
        for s in tuned_settings(found, data):
            row = rows.setdefault(s["name"], {"Model": f"`{s['name']}`"})
            row[DATASETS[data]] = _scores(s)
            row[f"Published for {DATASETS[data]}"] = _pair(s["published"])
    return list(rows.values())


def _variants(found: list[Setting], data: str, model: str) -> Rows:
    """Every setting of that model outside a study and its trials, against its default recipe."""
    return _against(_default(found, data, model), _outside_trials(found, data, model))


def _outside_trials(found: list[Setting], data: str, model: str) -> list[Setting]:
    own = [s for s in found if (s["data"], s["name"], s["study"]) == (data, model, None)]
    tried = set(read_runs(TRIALS_FILE).filter(data=data, model=model)["overrides"].drop_nulls())
    return [s for s in own if s["overrides"] not in tried]


def _study(found: list[Setting], study: str) -> Rows:
    changed = study_settings(found, study)
    return _against(_unchanged(found, changed[0]), changed)


def _against(whole: Setting, changed: list[Setting]) -> Rows:
    return [{"Change": "None", **_measured(whole)}] + [
        {
            "Change": f"`{s['overrides'].removeprefix(whole['overrides'] or '').strip()}`",
            **_measured(s),
            "Difference": _pair([s[metric] - whole[metric] for metric in METRICS], "+"),
        }
        for s in changed
        if s is not whole
    ]


def _sources(_: list[Setting]) -> Rows:
    groups = _quoted().group_by("data", "source", maintain_order=True).agg("model")
    return [
        {"Data": DATASETS[data], "Source": source, "For": ", ".join(f"`{m}`" for m in models)}
        for data, source, models in groups.rows()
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


def _unchanged(found: list[Setting], changed: Setting) -> Setting:
    """The setting that a study's row adds its change to."""
    fitting = (
        s
        for s in found
        if (s["data"], s["name"], s["study"]) == (changed["data"], changed["name"], None)
        and changed["overrides"].startswith(s["overrides"] or "")
    )
    return max(fitting, key=lambda s: len(s["overrides"] or ""))


def _names(setting: Setting) -> dict[str, str]:
    return {"Model": CORE[setting["name"]], "Data": DATASETS[setting["data"]]}


def _quoted() -> pl.DataFrame:
    return pl.read_csv(FOLDER / "published.csv")


def _paper_of(setting: Setting) -> str:
    return setting["name"].removesuffix("_paper").removesuffix("_equations")


def _options(setting: Setting) -> str:
    return f"`{' '.join(options_of(setting))}`"


def _measured(setting: Setting) -> dict[str, Any]:
    def cell(metric: str) -> str:
        spread = setting[f"{metric}_sd"]
        return f"{setting[metric]:.2f}" + ("" if spread is None else f" ± {spread:.2f}")

    return {
        "Seeds": setting["seeds"],
        "Training, s": setting["train_seconds"],
        **{metric.upper(): cell(metric) for metric in METRICS},
    }


def _against_paper(setting: Setting) -> dict[str, Any]:
    quoted = setting["published"]
    gaps = [setting[metric] - figure for metric, figure in zip(METRICS, quoted, strict=True)]
    return {**_measured(setting), "Published": _pair(quoted), "Gap": _pair(gaps, "+")}


def _scores(setting: Setting) -> str | None:
    return _pair([setting[metric] for metric in METRICS])


def _pair(values: list[float] | None, sign: str = "") -> str | None:
    return " / ".join(f"{value:{sign}.2f}" for value in values) if values else None
