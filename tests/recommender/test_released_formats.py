"""Models saved by a released version must keep loading and answering the same.

Each folder holds a tiny model, trained on the synthetic demo. Never regenerate one.
"""

import json
import shutil
from pathlib import Path

import pytest

from sessgnn import Recommender
from sessgnn.cli import main
from sessgnn.data.synthetic import Synthetic
from sessgnn.report import group_runs, load_runs
from sessgnn.training import fit
from tests.helpers import error_of, read, recipe_of

HERE = Path(__file__).parent
ANSWERS = json.loads((HERE / "format_1/answers.json").read_text())
RUNS = json.loads((HERE / "runs_0_3/expected.json").read_text())


@pytest.mark.parametrize("name", ANSWERS)
def test_format_1(name):
    expected = ANSWERS[name]
    top = Recommender.load(HERE / "format_1" / name).recommend(
        ["item-1", "item-5", "item-1", "item-2"]
    )
    assert dict(zip(top.items, top.scores, strict=True)) == pytest.approx(expected, abs=1e-4)


def test_a_checkpoint_of_format_1_goes_on(tmp_path):
    checkpoint = shutil.copy(HERE / "checkpoint_1.safetensors", tmp_path / "checkpoint")
    log, epochs = Synthetic("toy", 12, 300, 0).load(), []
    fit(recipe_of("model.dim=4"), log, checkpoint, epochs.append)
    assert [epoch.examples for epoch in epochs] == [64, len(log.hold_out(0.1).describe("train"))]


@pytest.mark.parametrize("name", RUNS)
def test_an_interrupted_run_of_0_3_ends_as_it_would_have(name, tmp_path):
    run = shutil.copytree(HERE / "runs_0_3" / name, tmp_path / "run")
    main(["train", *RUNS[name]["overrides"], f"hydra.run.dir={run}"])
    losses = [epoch["train"]["loss"] for epoch in read(run / "metrics.json")["history"]]
    assert losses == pytest.approx(RUNS[name]["losses"], rel=1e-4)


def test_a_finished_run_of_0_3_is_skipped_and_shares_a_row_with_a_new_seed(tmp_path, capsys):
    shutil.copytree(HERE / "runs_0_3/finished", tmp_path / "0")
    command = ["train", "-m", *RUNS["best"]["overrides"], f"hydra.sweep.dir={tmp_path}"]
    main([*command, "seed=0,1"])
    assert capsys.readouterr().out.count("Skipped") == 1
    assert [len(row.runs) for row in group_runs(load_runs([tmp_path]))] == [2]
    assert "head.hidden is 4 there" in error_of(*command, "head.hidden=5")


def test_a_run_of_0_3_whose_rate_would_now_differ_is_refused_until_that_is_said(tmp_path):
    run = shutil.copytree(HERE / "runs_0_3/custom", tmp_path / "run")
    config = run / "config.yaml"
    config.write_text(config.read_text().replace("max_epochs: 2", "max_epochs: 5"))
    command = [
        "train",
        *RUNS["custom"]["overrides"],
        "trainer.max_epochs=5",
        f"hydra.run.dir={run}",
    ]
    assert "optimizer.schedule.drops is None there" in error_of(*command)
    main([*command, "optimizer.schedule.drops=null"])
    assert (run / "metrics.json").exists()


def test_an_argument_that_format_1_left_out_keeps_the_default_it_had(tmp_path):
    folder = shutil.copytree(HERE / "format_1/niser", tmp_path / "model")
    manifest = read(folder / "model.json")
    del manifest["model"]["scale"]
    (folder / "model.json").write_text(json.dumps(manifest))
    assert Recommender.load(folder).trained.model.scale == 16
