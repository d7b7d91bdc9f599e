import json

import pandas as pd
import polars as pl
import pytest
import torch

import sessgnn
from sessgnn.cli import main
from sessgnn.data.synthetic import Synthetic
from tests.helpers import REPOSITORY, TINY_RECIPE


def made_up_clicks(num_items, num_sessions):
    clicks = Synthetic("toy", num_items, num_sessions, seed=0).load().clicks
    return clicks.select(visit="session", sku="item", ts=pl.int_range(pl.len()) + 1_700_000_000)


def test_the_default_recipe_suits_5000_clicks_of_200_items(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = torch.get_rng_state()
    metrics = sessgnn.fit(made_up_clicks(200, 1000)).metrics
    assert metrics["test"]["hr@20"] > 0.7  # Chance is 0.1, and the most that can be known 0.91.
    assert list(tmp_path.iterdir()) == []
    assert torch.equal(torch.get_rng_state(), before)


def test_frames_files_and_the_command_line_agree(tmp_path):
    clicks = made_up_clicks(30, 200)
    clicks.write_csv(tmp_path / "clicks.csv")
    main(
        [
            "train",
            "data=file",
            f"data.path={tmp_path}/clicks.csv",
            *TINY_RECIPE,
            f"hydra.run.dir={tmp_path}/run",
        ]
    )
    expected = json.loads((tmp_path / "run/metrics.json").read_text())["test"]
    for source in (clicks, pd.DataFrame(clicks.to_dict(as_series=False)), tmp_path / "clicks.csv"):
        fitted = sessgnn.fit(source, session_col="visit", item_col="sku", overrides=TINY_RECIPE)
        assert fitted.metrics["test"] == expected


@pytest.mark.parametrize("path", sorted(REPOSITORY.glob("conf/experiment/*")), ids=lambda p: p.stem)
def test_an_experiment_is_the_commands_run(path, tmp_path):
    made_up_clicks(30, 100).write_csv(file := tmp_path / "clicks.csv")
    options = [f"experiment={path.stem}", "trainer.max_steps=3"]
    main(["train", "data=file", f"data.path={file}", *options, f"hydra.run.dir={tmp_path}/command"])
    sessgnn.fit(file, overrides=options).save(tmp_path / "python")
    for name in ("model.json", "weights.safetensors"):
        ours, theirs = (tmp_path / folder / name for folder in ("python", "command/model"))
        assert ours.read_bytes() == theirs.read_bytes()


def test_refitting_on_every_click():
    clicks = made_up_clicks(30, 200)
    metrics = sessgnn.fit(clicks, protocol="full", test_days=0, overrides=TINY_RECIPE).metrics
    assert metrics["history"][0]["examples"] == clicks.height - 200
    assert metrics["valid"] == metrics["test"] == {}


@pytest.mark.parametrize(
    ("clicks", "options", "cause"),
    [
        (None, {"item_column": "sku"}, "Did you mean 'data.item_col'"),
        (None, {"model": "nothing"}, "model.name=nothing"),
        ([[1, 2]], {}, "not list"),
        ("nowhere.csv", {}, "nowhere.csv does not exist"),
    ],
)
def test_bad_calls(clicks, options, cause):
    with pytest.raises(sessgnn.SessgnnError, match=cause):
        sessgnn.fit(clicks, **options)
