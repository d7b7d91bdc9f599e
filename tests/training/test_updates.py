"""`init=` goes on from a saved model."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch

import sessgnn
from sessgnn.cli import main
from sessgnn.data import LogFile
from tests.helpers import REPOSITORY, error_of, interrupt_after_an_epoch, outcome, random_log, read

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
QUICK = ["batch_size=32", "trainer.progress=false", "baselines=none", "precision=fp32"]
ITEM = pl.col("item")


def chains(sessions, first, items, offset=0):
    """Each item is followed by the next."""
    log = random_log(sessions, first, first, items).with_columns(pl.col("session") + first)
    step = pl.int_range(pl.len()).over("session")
    return log.with_columns(item=offset + (ITEM.first().over("session") + step) % items)


OLD, NEW = chains(200, 0, 30), chains(200, 200, 20, offset=100)
BOTH = pl.concat([OLD, NEW])


def old_model(name, *options, **data):
    small = ["model.dim=16", "optimizer.lr=0.02"] if name not in ("pop", "sr", "stan") else []
    model = sessgnn.fit(
        OLD, name, protocol="full", test_days=0, overrides=[*QUICK, *small, *options], **data
    )
    model.save("old")
    return model


def updated(log, *options, **data):
    return sessgnn.fit(log, overrides=["init=old", *QUICK, *options], **data)


def follows(model, items):
    tops = model.recommend_batch([[item] for item in items], 2, exclude_seen=True)
    return np.mean([str(item + 1) in top.items for item, top in zip(items, tops, strict=True)])


@pytest.mark.parametrize("options", [[], ["loss=sampled_softmax", "loss.negatives=9"]])
def test_from_new_clicks_alone_old_items_keep_their_vectors_and_new_ones_learn(options):
    old = old_model("niser", "head=repeat", "model.max_length=7")
    new = updated(NEW, *options, protocol="full", test_days=0)
    assert new.trained.config == old.trained.config
    assert new.item_ids[:30] == old.item_ids
    assert np.array_equal(new.item_vectors()[:30], old.item_vectors())
    assert follows(new, range(100, 119)) > 0.8
    assert dict(zip(new.item_ids, new.info.popularity.tolist(), strict=True)) == Counter(
        BOTH["item"].cast(str)
    )
    assert new.info.period[0] == old.info.period[0] < old.info.period[1] < new.info.period[1]
    new.save("new")
    BOTH.write_csv("log.csv")
    assert "all 400 sessions" in error_of("evaluate", "new", "data=file", "data.path=log.csv")


@pytest.mark.parametrize("name", ["cotrec", "gcegnn", "sr", "stan"])
def test_a_model_with_a_graph_or_counts_needs_all_clicks(name):
    old_model(name)
    with pytest.raises(sessgnn.SessgnnError, match="all the clicks, old and new"):
        updated(NEW)
    new = updated(BOTH, protocol="full", test_days=0)
    assert new.info.popularity.sum() == BOTH.height
    assert follows(new, [*range(29), *range(100, 119)]) > 0.8


def test_an_overlapping_log_is_counted_once_and_never_tested_on_what_the_model_met():
    old_model("pop")
    log = pl.concat([OLD[400:], NEW[:20]])
    assert LogFile().load(log).stats()["test_examples"] == 10 * 3
    tested = updated(pl.concat([log, chains(1, 205, 30)]), protocol="full").metrics
    assert tested["data"]["test_examples"] == 6 * 3
    with pytest.raises(sessgnn.SessgnnError, match="met all the latest"):
        updated(OLD)
    halved = updated(pl.concat([OLD, NEW[:24]]), run_dir="run")
    assert pl.read_parquet("run/ranks.parquet")["split"].to_list() == ["valid"] * 9 + ["test"] * 9
    assert halved.info.popularity.sum() == OLD.height
    whole = updated(log, protocol="full", test_days=0)
    assert whole.info.popularity.sum() == OLD.height + 20
    assert torch.equal(whole.model.popularity, whole.info.popularity)


def test_features_carry_over_and_grow():
    pl.DataFrame({"item": [*range(30), 500, 100], "kind": [*"ab" * 15, "a", "c"]}).write_csv(
        "items.csv"
    )
    data = {"items_path": "items.csv", "item_features": ["kind"], "click_features": ["gap"]}
    old = old_model("sgnn_hn", **data)
    with pytest.raises(sessgnn.SessgnnError, match=r"needs data.item_features=\[kind\]"):
        updated(NEW)
    pl.DataFrame({"item": range(100, 121), "kind": "c"}).write_csv("items.csv")
    new = updated(NEW, "optimizer.lr=1e-12", **data)
    assert new.info.feature_values["kind"] == [*old.info.feature_values["kind"], "c"]
    assert new.item_ids[-2:] == ["500", "120"]
    for item in ("3", "500"):
        before, after = (m.item_vectors()[m.item_ids.index(item)] for m in (old, new))
        assert after == pytest.approx(before, abs=1e-6)


@pytest.mark.parametrize("name", ["sgnn_hn", "narm", "fgnn"])
def test_from_a_model_of_format_1(name):
    shutil.copytree(REPOSITORY / "tests/recommender/format_1" / name, "old")
    old = sessgnn.Recommender.load("old")
    new = updated(NEW, "optimizer.lr=1e-12")
    session, allowed = old.item_ids[:3], old.item_ids
    assert new.recommend(session, allowed=allowed).scores == pytest.approx(
        old.recommend(session).scores, abs=1e-4
    )
    assert new.trained.known is None


def test_the_command_continues_an_interrupted_update(monkeypatch):
    old_model("stamp")
    NEW.write_csv("new.csv")
    command = ["train", "init=old", "data=file", "data.path=new.csv", *QUICK]
    interrupt_after_an_epoch(monkeypatch, *command, "hydra.run.dir=cut")
    for folder in ("cut", "whole"):
        main([*command, f"hydra.run.dir={folder}"])
    assert outcome(Path("cut")) == outcome(Path("whole"))
    assert "holds a stamp" in error_of(*command, "model=narm")
    assert "does not fit" in error_of(*command, "model.dim=8")


def test_an_update_reads_and_predicts_the_same_events_unless_told():
    event = pl.when(pl.int_range(pl.len()) % 4 == 3).then(pl.lit("cart")).otherwise(pl.lit("view"))
    old, new = (log.with_columns(event=event) for log in (OLD, NEW))
    sessgnn.fit(old, "pop", target_events=["cart"]).save("old")
    with pytest.raises(sessgnn.SessgnnError, match="predicts cart"):
        updated(new)
    with pytest.raises(sessgnn.SessgnnError, match=r"data\.events=null"):
        updated(new, events=["view"])
    assert updated(new, target_events=["view"]).info.target_events == ("view",)


def test_the_folder_decides_no_import():
    old_model("sgnn_hn")
    manifest = read(Path("old/model.json"))
    manifest["model"]["layer"] = {"_target_": "this.Zen"}
    Path("old/model.json").write_text(json.dumps(manifest))
    with pytest.raises(sessgnn.SessgnnError, match="would run code from the module 'this'"):
        updated(NEW)
