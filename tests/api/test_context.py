"""What stands beside a score, and the model that is saved after it."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import sessgnn
from sessgnn.api import baselines
from sessgnn.cli import main
from sessgnn.significance import interval
from sessgnn.training.checkpoint import Checkpoint
from tests.helpers import TINY, TINY_RECIPE, error_of, outcome, random_log, read

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
FILE = ["data=file", "data.path=log.csv"]


@pytest.fixture
def log():
    """Each item is followed by the next, and the last session has an item of its own."""
    log = random_log(300, items=60)
    item = (pl.first("item").over("session") + pl.int_range(pl.len()).over("session")) % 60
    log = log.with_columns(item=pl.when(pl.int_range(pl.len()) == 1199).then(999).otherwise(item))
    log.write_csv("log.csv")
    return log


@pytest.mark.parametrize("protocol", ["holdout", "full"])
def test_the_baselines_are_what_their_own_runs_would_score(log, protocol, capsys):
    main(["train", *FILE, "model=spop", f"protocol={protocol}", "hydra.run.dir=run"])
    shown, metrics = capsys.readouterr().out, read(Path("run/metrics.json"))
    assert list(metrics["baselines"]) == ["pop", "sr", "stan"]
    for name, scores in metrics["baselines"].items():
        alone = sessgnn.fit(log, name, protocol=protocol, overrides=["baselines=none"]).metrics
        assert (alone["test"], alone["baselines"]) == (scores, {})
    for expected in ("90 examples in 30 sessions; for 1 the", "sr and stan.", "up to 2023-11-16"):
        assert expected in shown


def test_a_benchmark_gets_baselines_only_when_asked():
    assert sessgnn.train(*TINY).metrics["baselines"] == {}
    assert list(sessgnn.train(*TINY, "baselines=[recent]").metrics["baselines"]) == ["recent"]


def test_a_sweep_computes_them_once_and_on_a_large_log_on_a_sample(log, monkeypatch, capsys):
    calls, rank = [], baselines.Baselines._rank
    monkeypatch.setattr(baselines.Baselines, "_rank", lambda *a: calls.append(1) or rank(*a))
    monkeypatch.setattr(baselines, "_MAX_EXAMPLES", 25)
    main(["train", "-m", *FILE, "protocol=holdout,full", "model=sr,pop", "hydra.sweep.dir=out"])
    assert len(calls) == 2
    for job, name in enumerate(["sr", "pop"] * 2):
        metrics = read(Path(f"out/{job}/metrics.json"))
        assert metrics["baseline_sample"] == {"examples": 25, "test": metrics["baselines"][name]}
    assert "a sample of 25" in capsys.readouterr().out


def test_a_test_of_one_example_claims_next_to_nothing(capsys):
    pl.DataFrame({"session": np.arange(20) // 2, "item": [1, 2] * 10}).write_csv("log.csv")
    main(["train", *FILE, "model=sr"])
    shown = capsys.readouterr().out
    assert "Test: 1 example in 1 session." in shown
    assert "2.50 to 100.00" in shown


@pytest.mark.parametrize("sessions", [5, 30, 300])
def test_the_interval_covers_the_truth_though_a_sessions_examples_go_together(sessions):
    rng, covered, widths = np.random.default_rng(0), 0, []
    for _ in range(400):
        session = np.repeat(np.arange(sessions), rng.integers(1, 9, sessions))
        hits = rng.random(len(session)) < rng.beta(0.3, 0.7, sessions)[session]
        low, high = interval(hits.astype(float), session)
        covered += low <= 0.3 <= high
        widths.append(high - low)
    assert covered >= 0.92 * 400
    assert np.mean(widths) < 2 / sessions**0.5


def test_for_independent_examples_it_is_the_binomial_interval():
    exact = stats.binomtest(900, 3000).proportion_ci()
    assert interval(np.arange(3000) < 900.0, np.arange(3000)) == pytest.approx(exact, abs=1e-4)


def test_refit_measures_as_usual_and_saves_a_model_of_every_click(log, capsys):
    plain = sessgnn.fit(log, overrides=TINY_RECIPE)
    epochs = f"trainer.max_epochs={plain.metrics['epoch']}"
    whole = sessgnn.fit(log, protocol="full", test_days=0, overrides=[*TINY_RECIPE, epochs])
    main(["train", *FILE, *TINY_RECIPE, "protocol.refit=true", "hydra.run.dir=run"])
    assert "on every click up to 2023-11-17 00:04:20 UTC" in capsys.readouterr().out
    assert read(Path("run/metrics.json"))["test"] == plain.metrics["test"]
    from_frame = sessgnn.fit(log, overrides=[*TINY_RECIPE, "protocol.refit=true"])
    for refitted in (sessgnn.Recommender.load("run/model"), from_frame):
        assert "999" in set(refitted.item_ids) - set(plain.item_ids)
        assert np.array_equal(refitted.item_vectors(), whole.item_vectors())
    assert "only memory" in error_of("evaluate", "run/model", *FILE)


@pytest.mark.parametrize("fails", ["in the second fit", "in the test"])
def test_an_interrupted_refit_continues_to_the_same_end(monkeypatch, fails):
    command = ["train", *TINY, "protocol=full", "protocol.refit=true"]
    main([*command, "hydra.run.dir=whole"])
    save = Checkpoint.save

    def stop(*arguments):
        if isinstance(arguments[0], Checkpoint):
            save(*arguments)
            if arguments[1].stem != "refit":
                return
        raise sessgnn.SessgnnError("stop")

    with monkeypatch.context() as patch:
        where = (Checkpoint, "save") if "fit" in fails else (baselines.Baselines, "measure")
        patch.setattr(*where, stop)
        assert error_of(*command, "hydra.run.dir=cut").endswith("stop")
    main([*command, "hydra.run.dir=cut"])
    assert outcome(Path("cut")) == outcome(Path("whole"))
    assert not list(Path("cut").glob("*.safetensors"))
    assert "only memory" in error_of("evaluate", "cut/model", "data=demo", *TINY[:2])
