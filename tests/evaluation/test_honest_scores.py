"""No path scores a session that the model has met, or drops a target that it has not."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sessgnn
from sessgnn.cli import main
from sessgnn.data.known_sessions import KnownSessions, Openings
from tests.helpers import ITEMS, LENGTH, REPOSITORY, error_of, random_log, read

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def saved(log, name, **options):
    shutil.rmtree(name, ignore_errors=True)
    sessgnn.fit(log, "stan", overrides=["trainer.progress=false"], **options).save(name)
    return name


def evaluate(model, log, *options):
    log.write_csv("log.csv")
    shutil.rmtree("out", ignore_errors=True)
    main(["evaluate", str(model), "data=file", "data.path=log.csv", *options, "hydra.run.dir=out"])
    metrics = read(Path("out/metrics.json"))
    return metrics["data"]["test_examples"], metrics["test"]["hr@20"]


def test_an_unknown_target_is_a_miss_unless_the_procedure_is_the_papers():
    log = random_log(100, items=10)
    is_late = (pl.col("session") >= 90) & (pl.int_range(pl.len()) % LENGTH == 3)
    log = log.with_columns(item=pl.when(is_late).then(1000 + pl.col("session")).otherwise("item"))
    strict, papers = (sessgnn.fit(log, "pop", procedure=p).metrics for p in ("strict", "papers"))
    assert (strict["data"]["test_examples"], papers["data"]["test_examples"]) == (30, 20)
    assert (strict["test"]["hr@20"], papers["test"]["hr@20"]) == (pytest.approx(2 / 3), 1)


def test_a_model_is_never_scored_on_what_it_trained_or_validated_on():
    log = random_log(200)
    log.write_csv("log.csv")
    for protocol in ("full", "holdout"):
        model = saved(log, "model", protocol=protocol, test_days=0)
        assert "all 200 sessions" in error_of("evaluate", model, "data=file", "data.path=log.csv")
    run = sessgnn.fit(log, "stan")
    run.save("split")
    assert evaluate("split", log) == (20 * 3, run.metrics["test"]["hr@20"])


def test_a_newer_log_is_scored_whole_though_it_reuses_ids_and_overlaps_in_time():
    old = random_log(200)
    model, new = saved(old, "model", test_days=0), random_log(300, seed=1, first=150)
    assert evaluate(model, new)[0] == 300 * 3
    both = pl.concat([old, new.with_columns(pl.col("session") + 1000)])
    assert evaluate(model, both) == evaluate(model, new)


@pytest.mark.parametrize("given", ["test_path", "valid_path"])
def test_a_given_file_loses_the_sessions_that_training_has(given):
    log = random_log(300)
    train = log.filter(pl.col("session") < 200)
    log.filter(pl.col("session") >= 150).write_csv("later.csv")
    metrics = sessgnn.fit(train, "stan", **{given: "later.csv"}).metrics
    assert metrics["data"]["dropped"] == {"session_in_training": 50 * LENGTH}
    train.tail(40).write_csv("later.csv")
    with pytest.raises(sessgnn.SessgnnError, match="also in training"):
        sessgnn.fit(train, "stan", **{given: "later.csv"})


def test_where_it_cannot_tell_it_scores_the_test_split_and_says_so(capsys):
    log = random_log(100, items=10).with_columns(item="item-" + pl.col("item").cast(pl.String))
    old = REPOSITORY / "tests/recommender/format_1/stan"
    for model, clicks in ((old, log), (saved(log, "model"), log.drop("timestamp"))):
        assert evaluate(model, clicks)[0] == 10 * 3
        assert "Only the test split is scored" in capsys.readouterr().out


@pytest.mark.parametrize("options", [{"test_days": 0}, {"overrides": ["protocol.refit=true"]}])
def test_without_times_a_model_still_knows_the_log_that_it_took_whole(options):
    log = random_log(100).drop("timestamp")
    log.write_csv("log.csv")
    sessgnn.fit(log, "stan", **options).save("model")
    assert "only memory" in error_of("evaluate", "model", "data=file", "data.path=log.csv")


def test_without_times_a_given_test_loses_only_true_copies():
    log = random_log(100, items=2).drop("timestamp")
    renamed = log.head(40).with_columns(pl.col("session") + 500)
    pl.concat([log.tail(80), renamed]).write_csv("test.csv")
    data = sessgnn.fit(log, "pop", test_path="test.csv").metrics["data"]
    assert (data["dropped"], data["test_examples"]) == ({"session_in_training": 80}, 30)


@pytest.mark.parametrize(
    "times", [pl.col("timestamp") + 3600, pl.col("timestamp") // 60 * 60 + 1, None]
)
def test_training_sessions_with_other_times_are_refused(times):
    log = random_log(200)
    again = log.drop("timestamp") if times is None else log.with_columns(times)
    again = again.with_columns(pl.col("session") + 1000)[8:]
    again.write_csv("log.csv")
    model = saved(log, "model", test_days=0)
    assert "measure memory" in error_of("evaluate", model, "data=file", "data.path=log.csv")
    with pytest.raises(sessgnn.SessgnnError, match="measure memory"):
        sessgnn.fit(log, "stan", test_path="log.csv")


def test_evaluate_reads_the_events_that_training_read():
    views = random_log(200).with_columns(event=pl.lit("view"))
    log = pl.concat([views, views.with_columns(pl.col("timestamp") + 3, event=pl.lit("cart"))])
    assert evaluate(saved(log, "model", events=["view"]), log) == evaluate(saved(views, "m"), views)
    options = ["data=file", "data.path=log.csv", "data.events=[view]"]
    assert "data.events=null" in error_of("evaluate", saved(log, "model"), *options)


@settings(max_examples=5)
@given(seed=st.integers(0, 99), cut=st.sampled_from([0, 3, None]), rare=st.sampled_from([1, 5]))
def test_with_no_signal_no_path_scores_clearly_above_chance(seed, cut, rare):
    """STAN would recall a training session exactly, also from an export that lacks one end."""
    log = random_log(1500, seed)
    train = log.filter(pl.col("session") < 1000)
    export = log.filter(pl.int_range(pl.len()) % LENGTH != cut) if cut is not None else log
    export.write_csv("export.csv")
    scores = [
        sessgnn.fit(log, "stan", min_item_count=rare).metrics["test"]["hr@20"],
        sessgnn.fit(train, "stan", test_path="export.csv", min_item_count=rare).metrics["test"][
            "hr@20"
        ],
        evaluate(saved(train, "model", test_days=0, min_item_count=rare), export)[1],
        sessgnn.fit(log, "stan", overrides=["protocol.refit=true"]).metrics["test"]["hr@20"],
        sessgnn.fit(log, "stan", windows=2, window=seed % 2).metrics["test"]["hr@20"],
    ]
    export.write_csv("log.csv")
    shutil.rmtree("run", ignore_errors=True)
    main(["train", "data=file", "data.path=log.csv", "model=stan", "hydra.run.dir=run"])
    metrics = read(Path("run/metrics.json"))
    scores += [part["hr@20"] for part in (metrics["valid"], *metrics["baselines"].values())]
    assert max(scores) < 2 * 20 / ITEMS


def test_the_hashes_that_saved_models_hold_never_change():
    clicks = pl.DataFrame({"number": [0, 0, 0, 1], "item": [*"abcd"], "tick": [1, 2, 3, 4]})
    assert KnownSessions.of(clicks).hashes.tolist() == [4971546361507215338, 7333627488592340307]
    assert Openings.of(clicks.with_columns(number=0)).hashes.tolist() == [-5489728478539721881]
