import re

import polars as pl
import pytest
from omegaconf import OmegaConf

from sessgnn import Recommender
from sessgnn.api import compose_config
from sessgnn.cli import main
from sessgnn.data import ClickLog, build_source
from sessgnn.data.synthetic import Synthetic
from sessgnn.evaluation import METRIC_NAMES
from sessgnn.models.item_views import ITEM_LAYERS
from sessgnn.training import Recipe
from tests.helpers import REPOSITORY, TINY, TINY_DATA, TINY_RECIPE, error_of, read, run_python

CONF = REPOSITORY / "conf"


pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def test_a_run_folder(tiny_run):
    names = {"config.yaml", "log", "metrics.json", "model", "ranks.parquet"}
    assert {path.name for path in tiny_run.iterdir()} == names
    assert OmegaConf.load(tiny_run / "config.yaml") == compose_config(*TINY)
    metrics = read(tiny_run / "metrics.json")
    for split in ("valid", "test"):
        assert tuple(metrics[split]) == METRIC_NAMES
        assert all(0 < value < 1 for value in metrics[split].values())
    assert metrics["valid"] == metrics["history"][metrics["epoch"] - 1]["valid"]
    for key in ("train_seconds", "train_examples_per_second", "test_seconds"):
        assert metrics["timing"][key] > 0


def test_a_tuning_run_never_sees_test(tmp_path, monkeypatch, capsys):
    monkeypatch.delattr(Recommender, "rank")
    main(["train", *TINY, "protocol.test=false", "hydra.run.dir=out"])
    assert read(tmp_path / "out/metrics.json")["test"] == {}
    assert re.search(r"Epoch 1: .* 0:\d\d:\d\d left", capsys.readouterr().err)


def test_a_seed_gives_the_same_model_alone_and_third_in_a_sweep(tiny_run, tmp_path):
    run_python("-m", "sessgnn", "train", *TINY, "hydra.run.dir=again")
    main(["train", "-m", *TINY, "seed=2,1,0", "hydra.sweep.dir=sweep"])
    first, again, third, other = (
        (read(run / "metrics.json")["test"], (run / "model/weights.safetensors").read_bytes())
        for run in (tiny_run, tmp_path / "again", tmp_path / "sweep/2", tmp_path / "sweep/1")
    )
    assert first == again == third != other


@pytest.mark.parametrize(
    ("override", "named"),
    [
        ("model.hiden_dim=8", "model.hiden_dim"),
        ("+model.hiden_dim=8", "model.hiden_dim"),
        ("+model.ssl_weight=0.1", "model.ssl_weight"),
        ("aux.contrast.weight=1", "aux.contrast.weight"),
        ("aux=cotrec", "needs a session view"),
        ("model=cotrec aux.contrast.weight=-1", "aux.contrast.weight"),
        ("model=cotrec aux.contrast.temperature=0", "temperature"),
        ("model=cotrec +aux.divergence.epsilom=1", "aux.divergence.epsilom"),
        ("model=cotrec aux.sessions=0", "aux.sessions"),
        ("model=cotrec model/layer=star", "model.layer.name"),
        ("batch_size=0", "batch_size"),
        ("batch_size=1.5", "batch_size"),
        ("+batchsize=8", "Did you mean 'batch_size'"),
        ("~seed", "seed"),
        ("model=nothing", "model/nothing"),
        ("model.dim=wide", "model.dim"),
        ("model.highway=maybe", "model.highway"),
        ("model.scale=nan", "model.scale"),
        ("+model.num_items=5", "model.num_items"),
        ("model=narm model/layer=ggnn", "takes no model/layer"),
        ("model=pop aux=contrastive", "is not neural"),
        ("head.hidden=8", "head.hidden"),
        ("model=custom", "names nothing"),
        ("model._target_=nowhere.Model", "No module named 'nowhere'"),
        ("trainer.gradient_clip_val=-1", "trainer.gradient_clip_val"),
        ("optimizer.schedule.warmup=2", "optimizer.schedule.warmup"),
        ("model/layer=ggnn +model.layer.gate_sigmoid=true", "model.layer.gate_sigmoid"),
        ("model/layer=self_attention model.layer.heads=7", "heads=7"),
        ("+loss.smoothing=0.1", "loss.smoothing"),
        ("loss._target_=sessgnn.losses.Nothing", "loss._target_"),
        ("optimizer.lr=-1", "optimizer.lr"),
        ("optimizer=adam ~optimizer.schedule.decay", "optimizer.schedule.decay"),
        ("trainer=fast", "trainer/fast"),
        ("+trainer.max_epoch=1", "trainer.max_epoch"),
        ("trainer.monitor=hits", "trainer.monitor"),
        ("precision=fp16", "precision"),
        ("protocol.valid_fraction=0", "protocol.valid_fraction"),
        ("+data.num_itemz=3", "data.num_itemz"),
        ("data=file +data.item_column=a", "data.item_column"),
        ("data=file data.test_days=-1", "data.test_days"),
        ("~data", "data"),
        ("trainer=3", "Config group override"),
        ("model=srgnn +aux.contrast.weight=1", "aux.contrast"),
        ("model=srgnn +model.normalize_layers=true", "model.normalize_layers"),
        ("model=pop head=repeat", "is not neural"),
        ("model=pop trainer.devices=2", "is not neural"),
        ("trainer.devices=4 batch_size=2", "at least trainer.devices=4"),
        ("model=tagnn loss=binary", "loss=binary"),
        ("head=repeat +head.widht=3", "head.widht"),
        ("blend.name=narm blend.weight=1 blend.floor=1", "non-neural baseline, such as stan"),
        ("blend=stan blend.weight=-1", "blend.weight"),
        ("loss=sampled_softmax loss.negatives=0", "negatives"),
        ("+logger.project=x", "logger.project"),
    ],
)
def test_a_bad_option_is_named_before_data_loads(override, named, tmp_path, monkeypatch):
    monkeypatch.delattr(Synthetic, "load")
    assert named in error_of("train", *override.split(), "hydra.run.dir=out")
    assert list(tmp_path.iterdir()) == []


def choices_that_select(path):
    group = path.parent.relative_to(CONF).as_posix()
    if group.startswith("tuned/"):
        (pattern,) = re.findall(rf"{group}: (.*)", (CONF / "train.yaml").read_text())
        pairs = zip(re.findall(r"\w+", pattern), path.stem.split("-"), strict=True)
        return " ".join(map("=".join, pairs)) + " model=cotrec" * (group == "tuned/aux")
    if path.stem == "custom":
        return "model=custom model.name=stamp"
    two_views = group in ("aux", "ablation") or path.stem.removesuffix("_code") in ITEM_LAYERS
    return f"{group}={path.stem}" + (" model=cotrec" if two_views else "")


# Those of sweeps are in test_sweeps.py.
JOB_CONFIGS = [
    path
    for path in sorted(CONF.glob("*/**/*.yaml"))
    if path.parent.name not in ("launcher", "search", "study")
]


@pytest.mark.parametrize("path", JOB_CONFIGS, ids=choices_that_select)
def test_every_packaged_config_is_valid_and_takes_effect(path):
    config = compose_config(*choices_that_select(path).split())
    if path.parent.parent.name == "tuned":
        assert OmegaConf.merge(config, OmegaConf.load(path)) == config
    assert build_source(config.pop("data")).name
    assert Recipe.from_config(config).batch_size == config["batch_size"]


def test_cfg_job_shows_every_default(capsys):
    main(["train", "model=niser", "--cfg", "job", "model.dim=8"])
    shown = OmegaConf.create(capsys.readouterr().out)
    assert (shown.model.dim, shown.model.scale, shown.model.layer.name) == (8, 12.0, "ggnn")


def test_a_finished_run_is_never_overwritten(tiny_run):
    before = (tiny_run / "config.yaml").read_text()
    assert "already holds" in error_of("train", *TINY, "seed=5", f"hydra.run.dir={tiny_run}")
    assert (tiny_run / "config.yaml").read_text() == before


def test_evaluate_repeats_the_runs_test_metrics(tiny_run, tmp_path, capsys):
    main(["evaluate", str(tiny_run / "model"), "data=demo", *TINY_DATA, "hydra.run.dir=out"])
    assert read(tmp_path / "out/metrics.json")["test"] == read(tiny_run / "metrics.json")["test"]
    assert "other data" not in capsys.readouterr().err
    main(["evaluate", str(tiny_run / "model"), "data=demo", *TINY_DATA, "data.seed=1"])
    assert "other data" in capsys.readouterr().out


def test_evaluate_needs_a_model_and_data(tiny_run):
    assert "Name a saved model" in error_of("evaluate", "data=demo")
    assert "must specify 'data'" in error_of("evaluate", str(tiny_run / "model"))


def test_prepare_writes_what_training_saw(tiny_run, tmp_path):
    main(["prepare", *TINY_DATA, "hydra.run.dir=out"])
    assert read(tmp_path / "out/stats.json") == read(tiny_run / "metrics.json")["data"]
    clicks = pl.read_parquet(tmp_path / "out/clicks.parquet")
    assert clicks.columns == ["session", "item", "time", "split"]
    sessions = clicks.group_by("split", maintain_order=True).agg(pl.col("session").n_unique())
    assert sessions.rows() == [("train", 243), ("valid", 27), ("test", 30)]


def test_recommend_keeps_ids_as_typed(monkeypatch, capsys):
    log = ClickLog.from_lists([["007", "a=b,c"], ["7", "1e3"]] * 200, [["007", "a=b,c"]])
    monkeypatch.setattr(Synthetic, "load", lambda _: log)
    main(["train", *TINY_RECIPE, "optimizer.lr=0.05", "hydra.run.dir=out"])
    for click, expected in (("007", "a=b,c"), ("7", "1e3")):
        capsys.readouterr()
        main(["recommend", "out/model", "-k", "1", click, "07"])
        out, err = capsys.readouterr()
        assert [line.split("\t")[0] for line in out.splitlines()] == [expected]
        assert err.endswith(": 07\n")


@pytest.mark.parametrize("command", ["", "train", "prepare", "evaluate", "recommend", "report"])
def test_help_needs_no_torch(command):
    script = "import sys; sys.modules['torch'] = None; from sessgnn.cli import main; main()"
    assert f"sessgnn {command}" in run_python("-c", script, *command.split(), "--help")
