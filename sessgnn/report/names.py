"""Models, datasets and options as a paper would print them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from pathlib import PurePath

from sessgnn.report.rows import Row

MODELS = {
    "sgnn_hn": "SGNN-HN",
    "dhcn": "S²-DHCN",
    "srgnn": "SR-GNN",
    "niser": "NISER+",
    "gcsan": "GC-SAN",
    "gcegnn": "GCE-GNN",
    "gru4rec": "GRU4Rec",
    "mean_gru": "MeanGRU",
    "sasrec": "SASRec",
    "miasrec": "MiaSRec",
    "atten_mixer": "Atten-Mixer",
    "spop": "S-POP",
    "recent": "Recent",
    "itemknn": "Item-KNN",
    "vsknn": "V-SKNN",
    **{name: name.upper() for name in ("cotrec", "tagnn", "lessr", "fgnn", "narm", "stamp")},
    **{name: name.upper() for name in ("fpmc", "pop", "sr", "stan")},
    **{name: name.upper() for name in ("core", "msgifsr", "csrm", "slist")},
}
DATASETS = {
    "diginetica": "Diginetica",
    "tmall": "Tmall",
    "retailrocket": "RetailRocket",
    "yoochoose1_64": "Yoochoose 1/64",
    "nowplaying": "Nowplaying",
    "synthetic-demo": "Demo",
}
_PARTS = ("model", "head", "blend", "rerank")
_OPTIONS = {
    "optimizer.lr": "learning rate",
    "model.dim": "width",
    "model.num_layers": "layers",
    "model.max_length": "history length",
    "trainer.max_epochs": "epochs",
}


def option_name(key: str) -> str:
    words = key.removesuffix(".name").removesuffix("._target_").replace("/", ".").split(".")
    is_plain = len(words) > 1 and words[0] in ("model", "trainer", "data", "protocol", "aux")
    return _OPTIONS.get(key) or " ".join(words[is_plain:]).replace("_", " ")


def model_names(rows: Sequence[Row], without: str = "") -> list[str]:
    """Each row's model, and the options that tell it from others of that model on its data."""
    return _told_apart(
        rows,
        lambda row: "" if without == "model" else _model(row),
        lambda row: row.dataset,
        lambda key: key != without,
    )


def dataset_names(rows: Sequence[Row]) -> dict[str, str]:
    """By ``Row.dataset``."""
    firsts = list({row.dataset: row for row in reversed(rows)}.values())
    names = _told_apart(firsts, _dataset, lambda _: None, _is_of_data)
    return {row.dataset: name for row, name in zip(firsts, names, strict=True)}


def _told_apart(
    rows: Sequence[Row],
    base: Callable[[Row], str],
    scope: Callable[[Row], Hashable],
    may_tell: Callable[[str], bool],
) -> list[str]:
    alike = defaultdict(list)
    for row in rows:
        alike[base(row), scope(row)].append(row)
    telling: dict[str, dict[str, None]] = defaultdict(dict)
    for (name, _), group in alike.items():
        for key in filter(may_tell, group[0].labels):
            before = {tuple(row.labels[k] for k in telling[name]) for row in group}
            if len({row.labels[key] for row in group}) > 1 and len(before) < len(group):
                telling[name][key] = None
    names = []
    for row in rows:
        keys = [key for key in telling[base(row)] if row.labels[key]]
        options = ", ".join(f"{option_name(key)} {row.labels[key]}" for key in keys)
        names.append(f"{base(row)} ({options})" if base(row) and options else base(row) or options)
    return names


def _is_of_data(key: str) -> bool:
    if key in ("data.items_path", "data.item_features", "data.click_features"):
        return False
    return key.partition(".")[0] in ("data", "fingerprint") or key == "protocol.exclude_seen"


def _model(row: Row) -> str:
    parts = (row.settings.get(f"{k}._target_") or row.settings.get(f"{k}.name") for k in _PARTS)
    names = (str(part).rpartition(".")[2] for part in parts if part)
    return " + ".join({**MODELS, "learned": "re-ranker"}.get(name, name) for name in names)


def _dataset(row: Row) -> str:
    name, path = str(row.settings.get("data.name")), row.settings.get("data.path")
    name = PurePath(str(path)).stem if name == "file" and path else DATASETS.get(name, name)
    return name + ", new items" * bool(row.settings.get("protocol.exclude_seen"))
