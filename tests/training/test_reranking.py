"""`rerank=learned`, from training to serving."""

import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from torch.testing import assert_close

import sessgnn
from sessgnn.api import Experiment, compose_config
from sessgnn.cli import main
from sessgnn.data import ClickLog
from sessgnn.errors import SessgnnError
from sessgnn.evaluation import Evaluator
from sessgnn.models import Signal
from sessgnn.models.state import state_of
from sessgnn.summary import context_lines
from sessgnn.training import reranking
from sessgnn.training.checkpoint import Checkpoint
from tests.helpers import error_of, outcome, read

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
RERANK = ["rerank=learned", "rerank.candidates=12", "rerank.hidden=8", "trainer.progress=false"]
RERANK += ["rerank.transitions.proposals=3", "rerank.popularity.proposals=1", "baselines=none"]
NETWORK = ["model.dim=8", "trainer.max_epochs=1", "batch_size=256", "precision=fp32"]
ITEMS = 70


def sessions_of(count, seed=0, first=0):
    """Each goes to the next item, to a random one, and back."""
    starts = np.random.default_rng(seed).integers(ITEMS, size=(count, 2))
    return (first + np.c_[starts[:, 0], (starts[:, 0] + 1) % ITEMS, starts[:, ::-1]]).tolist()


def frame_of(sessions, start=0):
    log = pl.DataFrame({"item": sessions}).with_row_index("session", start).explode("item")
    step = pl.int_range(pl.len()).over("session")
    return log.with_columns(timestamp=1_700_000_000 + 600 * pl.col("session").cast(int) + 20 * step)


TRAIN, TEST = sessions_of(300), sessions_of(40, seed=1)
LOG = ClickLog.from_lists(TRAIN, TEST)
QUERIES = [session[:cut] for session in TEST[:8] for cut in (1, 2, 3)]


def run(*options, log=LOG):
    return Experiment.from_config(compose_config(*RERANK, *options)).run(log, log.stats())


@pytest.fixture(scope="module", params=["network", "counts"])
def model(request):
    return run(*(NETWORK if request.param == "network" else ["model=pop"]))


def test_it_learns_what_the_base_model_cannot(model):
    assert model.metrics["rerank"]["fallback"] is None
    # Two targets in three can be known.
    assert model.metrics["history"][0]["valid"]["mrr@20"] < 0.4
    assert min(model.metrics[split]["mrr@20"] for split in ("valid", "test")) > 0.55


def test_a_result_does_not_depend_on_the_batch(model):
    together = model.recommend_batch([list(range(60)), *QUERIES], ITEMS)[1:]
    for query, top in zip(QUERIES, together, strict=True):
        alone = model.recommend(query, ITEMS)
        assert alone.items == top.items
        assert alone.scores == pytest.approx(top.scores, abs=1e-4)


def test_any_k_the_filters_and_evaluation_give_one_order(model, small_chunks):
    prefixes = [session[:cut] for session in TEST for cut in (1, 2, 3)]
    targets = [str(item) for session in TEST for item in session[1:]]
    orders = [top.items for top in model.recommend_batch(prefixes, 1000)]
    assert {len(order) for order in orders} == {ITEMS}
    ranks = [order.index(target) + 1 for order, target in zip(orders, targets, strict=True)]
    assert model.rank(LOG, Evaluator()).ranks.tolist() == ranks and max(ranks) > 12

    def listed(k, **filters):
        return [top.items for top in model.recommend_batch(prefixes, k, **filters)]

    assert all(listed(k) == [order[:k] for order in orders] for k in (1, 12, 13))
    out, kept = set(model.item_ids[:30]), set(model.item_ids[30:])
    expected = [[item for item in order if item in kept] for order in orders]
    assert listed(ITEMS, exclude=out) == listed(ITEMS, allowed=kept) == expected
    unseen = [[i for i in o if int(i) not in p] for o, p in zip(orders, prefixes, strict=True)]
    assert listed(ITEMS, exclude_seen=True) == unseen
    new = [o.index(t) + 1 for o, t in zip(unseen, targets, strict=True) if t in o]
    assert model.rank(LOG, Evaluator(exclude_seen=True)).ranks.tolist() == new


def test_a_narrow_list_gives_the_candidates_and_changes_no_candidates_score(model):
    whole = model.recommend(QUERIES[2], ITEMS, explain=True)
    assert [terms["popularity"] for terms in whole.explanation[12:]] == [0] * (ITEMS - 12)
    allowed = [*whole.items[:2], *whole.items[-6:]]
    others = set(whole.items) - set(allowed)
    top, free = model.recommend_batch([QUERIES[2]] * 2, allowed=[allowed, None], explain=True)
    assert sorted(top.items) == sorted(allowed) and free.items == whole.items[:20]
    assert all(terms["popularity"] for terms in top.explanation) and top.items[:2] == allowed[:2]
    sums = [sum(terms.values()) for terms in top.explanation]
    assert sums == pytest.approx(top.scores, abs=1e-4)
    assert top.scores[:2] == pytest.approx(whole.scores[:2], abs=1e-4)
    assert model.recommend(QUERIES[2], exclude=others).items == top.items


def test_an_explanation_adds_up_and_names_the_cause(model):
    after_one, after_three = model.recommend_batch([[5], [5, 6, 40]], 30, explain=True)
    for top in (after_one, after_three):
        sums = [sum(terms.values()) for terms in top.explanation]
        assert sums == pytest.approx(top.scores, abs=1e-4)
    terms = after_one.explanation[after_one.items.index("6")]
    assert list(terms) == ["typical", "network", "popularity", "repeats", "transitions", "triples"]
    assert max(terms, key=terms.get) == "transitions"


def test_explain_from_the_command_line(model, tiny_run, capsys):
    model.save("model")
    main(["recommend", "model", "5", "-k", "2", "--explain"])
    header, *rows = (line.split("\t") for line in capsys.readouterr().out.splitlines())
    top = model.recommend([5], 2, explain=True)
    assert header == ["item", "score", *top.explanation[0]] and [r[0] for r in rows] == top.items
    assert list(map(float, rows[1][2:])) == pytest.approx([*top.explanation[1].values()], abs=1e-3)

    Path("in.csv").write_text("session,item\na,5\nb,unheard-of\n")
    main(["recommend", "model", "--input=in.csv", "--output=out.csv", "-k", "1", "--explain"])
    written = pl.read_csv("out.csv")["from_transitions"].to_list()
    assert written == [pytest.approx(top.explanation[0]["transitions"], abs=1e-3), None]
    assert "rerank=learned" in error_of("recommend", tiny_run / "model", "item-1", "--explain")


def test_no_weight_depends_on_the_sessions_that_score_it():
    first = run(*NETWORK)
    other = ClickLog.from_lists(TRAIN[:270] + sessions_of(30, seed=2), sessions_of(9, seed=3))
    second = run(*NETWORK, log=other)
    assert first.metrics["valid"] != second.metrics["valid"]
    assert_close(state_of(first.model), state_of(second.model), rtol=0, atol=0)


def test_the_ranker_learns_from_sessions_that_its_model_never_saw(monkeypatch):
    seen, lists = {}, reranking._candidate_lists

    def spy(model, examples, info):
        seen["counted"] = dict(zip(info.item_ids, model.model.popularity.tolist(), strict=True))
        seen["by_signal"] = int(model.signals["popularity"].counts[:, 1].sum())
        seen["targets"] = [int(info.item_ids[code]) for code in examples.target]
        return lists(model, examples, info)

    monkeypatch.setattr(reranking, "_candidate_lists", spy)
    final = run("model=pop", "protocol=full")
    assert seen["counted"] == Counter(str(item) for session in TRAIN[:210] for item in session)
    assert seen["by_signal"] == 4 * 210 and final.model.model.popularity.sum() == 4 * 300
    assert seen["targets"] == [item for session in TRAIN[210:] for item in session[1:]]


def test_under_exclude_seen_it_learns_for_new_items_and_lists_no_other():
    model = run("model=spop", "protocol=full", "protocol.exclude_seen=true")
    assert model.metrics["rerank"]["held_out_examples"] < 2 * 90
    assert model.metrics["test"]["mrr@20"] > 0.4
    top = model.recommend([5, 9, 5], ITEMS)
    assert len(top.items) == ITEMS - 2 and not {"5", "9"} & set(top.items)
    assert model.recommend(model.item_ids).items == []


@pytest.mark.parametrize(
    ("train", "part"),
    [
        ([[i, i] for i in range(30)] + [[i, i + 1] for i in range(30)] * 3, "transitions"),
        ([[i, i + 1] for i in range(30)] * 3 + [[i, i] for i in range(30)] * 2, "repeats"),
        ([[1, 1]], "repeats"),
    ],
)
def test_a_small_log_falls_back_on_its_best_part(train, part):
    model = run("model=pop", "protocol=full", log=ClickLog.from_lists(train, train[-5:]))
    assert model.metrics["rerank"]["fallback"] == part
    assert model.metrics["test"]["hr@5"] == 1 and part in context_lines(model.metrics)[-1]


@pytest.mark.parametrize("stop", ["checkpoint", "rerank-model", "rerank-ranker"])
def test_it_goes_on_stage_by_stage(stop, monkeypatch, uninterrupted):
    command, expected = uninterrupted
    save, saved = Checkpoint.save, []

    def stopping(state, path):
        save(state, path)
        if path.stem == stop:
            raise SessgnnError("stop")

    monkeypatch.setattr(Checkpoint, "save", stopping)
    assert error_of(*command, "hydra.run.dir=run").endswith("stop")
    monkeypatch.setattr(Checkpoint, "save", lambda _, path: saved.append(path.stem))
    main([*command, "hydra.run.dir=run"])
    stages = ["checkpoint", "rerank-model", "rerank-ranker"]
    assert saved == stages[stages.index(stop) + 1 :]
    assert outcome(Path("run")) == expected and not list(Path("run").glob("*.safetensors"))


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    command = ["train", "experiment=best", "data.num_items=40", "data.num_sessions=200"]
    main([*(command := [*command, *RERANK, *NETWORK]), f"hydra.run.dir={folder}"])
    assert read(folder / "metrics.json")["rerank"]["fallback"] is None
    return command, outcome(folder)


def fit(log, *options, **data):
    return sessgnn.fit(log, protocol="full", overrides=options, test_days=0, **data)


@pytest.mark.parametrize("overlap", [0, 100, 300])
def test_an_update_keeps_the_ranker_and_counts_each_session_once(overlap, saved_model):
    shutil.copytree(saved_model, "old")
    old, new = sessgnn.Recommender.load("old"), sessions_of(200, seed=4, first=100)
    log = frame_of(TRAIN[300 - overlap :] + new, start=300 - overlap)
    updated = fit(log, "init=old", "trainer.max_epochs=1", "batch_size=256", "baselines=none")
    assert updated.trained.config == old.trained.config and "rerank" not in updated.metrics
    assert_close(updated.model.ranker.state_dict(), old.model.ranker.state_dict())
    assert_close(updated.model.signals["popularity"].counts[:, 1].long(), updated.info.popularity)
    assert updated.info.popularity.sum() == 4 * 500
    for first in (TRAIN[0][0], new[0][0]):
        assert str(first + 1) in updated.recommend([first], 2).items


def test_an_update_with_no_new_session_changes_no_count(saved_model):
    options = [f"init={saved_model}", "trainer.max_steps=1", "baselines=none"]
    models = (
        fit(frame_of(TRAIN[200:], start=200), *options),
        sessgnn.Recommender.load(saved_model),
    )
    assert_close(*(model.model.signals.state_dict() for model in models), rtol=0.02, atol=0)


def test_an_update_keeps_a_ranker_with_as_many_features_as_there_are_items():
    pairs = [[item, item] for item in range(34)] * 12
    alone = [f"rerank.{name}=null" for name in ("transitions", "triples", "popularity")]
    old = fit(frame_of(pairs), "model=pop", *RERANK, *alone)
    assert old.model.is_learned and len(old.model.ranker.mean) == len(old.item_ids)
    old.save("old")
    updated = fit(frame_of(pairs[:40], start=1000), "init=old", "baselines=none")
    assert_close(updated.model.ranker.state_dict(), old.model.ranker.state_dict())


@pytest.fixture(scope="module")
def saved_model(tmp_path_factory):
    fit(frame_of(TRAIN), *RERANK, *NETWORK).save(folder := tmp_path_factory.mktemp("old"))
    return folder


def test_an_update_learns_no_ranker_from_sessions_that_its_model_has_met(saved_model):
    with pytest.raises(SessgnnError, match="no ranker to carry on"):
        options = [f"init={saved_model}", "trainer.max_epochs=1", "protocol.exclude_seen=true"]
        fit(frame_of(TRAIN), *options, "batch_size=256")


def test_a_refit_keeps_the_ranker():
    model = sessgnn.fit(frame_of(TRAIN), "pop", overrides=[*RERANK, "protocol.refit=true"])
    assert model.info.popularity.sum() == 4 * 300 and model.model.is_learned


def test_it_reads_the_features_of_items_and_clicks():
    # The last click returns to the item that went into the cart.
    rng = np.random.default_rng(0)
    sessions = [[*rng.choice(ITEMS, 3, replace=False)] for _ in range(400)]
    carted = rng.integers(3, size=400)
    log = frame_of([[*s, s[c]] for s, c in zip(sessions, carted, strict=True)]).with_columns(
        event=pl.Series([["view", "cart"][int(n == c)] for c in carted for n in range(4)]),
        shade=pl.format("shade-{}", pl.col("item") % 5),
    )
    features = {"click_features": ["event", "gap"], "item_features": ["shade"]}
    model = fit(log, "model=pop", *RERANK, **features, target_events="all")
    assert {"item_features", "click_features"} < set(model.scorer.term_names)
    for item, events in (("1", ["cart", "view", "view"]), ("2", ["view", "cart", "view"])):
        assert model.recommend([1, 2, 3], 1, events=events, times=[0, 20, 40]).items == [item]
    assert len(model.recommend([1, 2, 3]).items) == 20


class NextId(Signal):
    width = 1

    def __init__(self, info, fault=None):
        super().__init__()
        self.ids, self.fault = torch.tensor(list(map(int, info.item_ids))), fault

    def propose(self, prefixes):
        wanted = (self.ids[prefixes.clicks[:, :1]] + 1) % ITEMS
        return (self.ids == wanted).long().argmax(1, keepdim=True)

    def forward(self, prefixes, items):
        features = (items == self.propose(prefixes)).unsqueeze(2).float()
        faulty = {"shape": features[..., 0], "batch": features + len(items)}
        return faulty.get(self.fault, features)


def test_a_signal_of_ones_own(monkeypatch):
    monkeypatch.setitem(sys.modules, "own_signal", sys.modules[__name__])
    options = ["model=pop", "protocol=full", "rerank.mine._target_=own_signal.NextId"]
    alone = [f"rerank.{name}=null" for name in ("repeats", "transitions", "triples", "popularity")]
    model = run(*options, *alone)
    assert model.scorer.term_names == ("typical", "network", "mine")
    assert model.recommend([7], 1).items == ["8"]
    model.save("model")
    with pytest.raises(SessgnnError, match="--trusted own_signal"):
        sessgnn.Recommender.load("model")
    again = sessgnn.Recommender.load("model", trusted=["own_signal", __name__])
    assert again.recommend([7]) == model.recommend([7])
    for fault, message in {"shape": "must return", "batch": "other sessions"}.items():
        with pytest.raises(SessgnnError, match=f"rerank.mine.*{message}"):
            run(*options, f"rerank.mine.fault={fault}")


def test_a_cooccurrence_start_puts_items_of_the_same_sessions_together():
    pairs = [[item, item + 20, item + 20 * (1 + n % 2)] for n in range(4) for item in range(20)]
    options = ["model.dim=32", "optimizer.lr=1e-9", "trainer.max_steps=1", "protocol=full"]
    config, log = compose_config(*options, "pretrain=cooccurrence"), ClickLog.from_lists(pairs, [])
    model = Experiment.from_config(config).run(log, log.stats())
    for item in range(20):
        assert set(model.similar_items(item, 2).items) == {str(item + 20), str(item + 40)}
    assert len(np.unique(model.item_vectors().round(3), axis=0)) == 60
