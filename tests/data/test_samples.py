"""Real files in the field's formats. They are third-party data, so not in the repository."""

import os
from pathlib import Path

import pytest

from sessgnn.api import compose_config
from sessgnn.data import build_source, read_sessions

SAMPLES = Path(os.environ.get("SESSGNN_DATA", "")).parent / "samples"
WHOLE = ["data.min_item_count=1", "data.test_days=0"]
pytestmark = pytest.mark.skipif(
    "SESSGNN_DATA" not in os.environ or not SAMPLES.is_dir(),
    reason="there is no folder samples/ beside SESSGNN_DATA",
)


def load(preset, path, *overrides):
    config = compose_config(f"data={preset}", f"data.path='{SAMPLES / path}'", *overrides)
    log = build_source(config["data"]).load()
    assert log.report.rows == log.clicks.height + sum(log.report.dropped.values())
    return log


def read(preset, path):
    """Rows, clicks, sessions and items, before any filter."""
    source = build_source(compose_config(f"data={preset}")["data"])
    sessions, report = read_sessions(SAMPLES / path, source)
    clicks = sessions["item"].explode()
    return report.rows, len(clicks), sessions["session"].n_unique(), clicks.n_unique()


def test_diginetica_gives_the_counts_of_the_authors_script():
    stats = load("diginetica_raw", "diginetica/train-item-views.csv").stats()
    found = [stats[key] for key in ("train_sessions", "items", "train_examples", "test_examples")]
    assert found == [469, 309, 1205, 99]


def test_yoochoose():
    assert read("yoochoose_raw", "yoochoose/yoochoose-clicks.dat") == (1000, 1000, 272, 570)


def test_retailrocket():
    assert read("retailrocket_raw", "retailrocket/events.csv")[:2] == (100, 96)


def test_otto():
    assert read("otto", "otto/train.jsonl")[:3] == (862, 800, 20)


def test_recbole_interactions():
    rows, _, sessions, items = read("recbole", "recbole/ml-100k.inter")
    assert (rows, items) == (100_000, 1682)
    assert sessions > 943  # Its users, cut at pauses.


def test_recbole_prefix_lists():
    log = load("recbole", "recbole/diginetica-session.test.inter", *WHOLE)
    assert log.stats()["train_examples"] == 60_858


def test_session_rec():
    train, test = (
        f"session-rec/yoochoose-clicks-100k_{part}.txt" for part in ("train_full", "test")
    )
    log = load("session_rec", train, f"data.test_path='{SAMPLES / test}'")
    assert dict(log.clicks["split"].value_counts().rows()) == {"train": 70_278, "test": 13_568}


def test_one_session_a_line():
    log = load("lines", "lessr/train.txt", f"data.test_path='{SAMPLES / 'lessr/test.txt'}'")
    sessions = log.clicks.unique(["split", "session"])["split"].value_counts()
    assert dict(sessions.rows()) == {"train": 9381, "test": 1465}


def test_a_folder_of_pickles_equals_the_named_benchmark():
    benchmark = build_source(compose_config("data=retailrocket")["data"]).load()
    assert load("pickles", "../benchmarks/retailrocket").fingerprint == benchmark.fingerprint
