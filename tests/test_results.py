import statistics

import polars as pl
import pytest

from benchmarks.accuracy import read_runs, settings
from benchmarks.record import add_runs
from sessgnn.cli import main
from tests.helpers import TINY, read


def test_runs_are_recorded_once_and_averaged_over_seeds(tmp_path):
    sweep, file = tmp_path / "sweep", tmp_path / "accuracy.csv"
    main(["train", "-m", *TINY, "protocol=full", "seed=0,1", f"hydra.sweep.dir={sweep}"])
    for _ in range(2):
        add_runs([sweep], "0123456", file)
    runs = read_runs(file)
    assert runs.select("seed", "commit").rows() == [(0, "0123456"), (1, "0123456")]

    ranks = pl.read_parquet(sweep / "0/ranks.parquet")
    for group, members in {"long": pl.col("length") > 5, "new": ~pl.col("repeat")}.items():
        hits = (ranks.filter(members)["rank"] <= 20).mean()
        assert runs[f"hr@20_{group}"][0] == pytest.approx(hits, abs=1e-6)

    scores = [100 * read(sweep / f"{job}/metrics.json")["test"]["mrr@20"] for job in (0, 1)]
    (setting,) = settings(file)
    assert setting["mrr@20"] == pytest.approx(statistics.mean(scores), abs=1e-3)
    assert setting["mrr@20_sd"] == pytest.approx(statistics.stdev(scores), abs=1e-3)

    pl.concat([runs.with_columns(pl.col("mrr@20") / 2), runs]).write_csv(file)
    assert settings(file) == [setting]
