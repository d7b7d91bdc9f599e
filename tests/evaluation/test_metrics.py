from collections import Counter
from math import log2
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchmetrics.functional import retrieval

import sessgnn
from sessgnn.cli import main
from sessgnn.data import ClickLog, Examples
from sessgnn.evaluation import MISS, Evaluator, Metrics, Ranking, rank_examples, rank_targets
from sessgnn.info import DatasetInfo
from sessgnn.models import SGNNHN
from tests.helpers import TINY, TINY_DATA, error_of, random_log, read

pytestmark = pytest.mark.usefixtures("small_chunks", "in_scratch_folder")
LISTS = ["coverage@3", "novelty@3", "popularity@3", "gini@3"]


def share_of_item_0(ranking, k=2):
    assert ranking.top.size(1) == k
    return (ranking.top == 0).float().mean()


class TargetPopularity:
    def __init__(self, info):
        self.popularity = info.popularity

    def __call__(self, ranking):
        return self.popularity[ranking.target[ranking.target >= 0]].float().mean()


@given(k=st.integers(1, 90))
def test_rank_metrics_equal_torchmetrics(k):
    scores, target = torch.randperm(1080).view(12, 90) + 1.0, torch.randint(90, (12,))
    ranks = rank_targets(lambda which: scores[:, which].clone(), target, 90)
    theirs = {
        f"hr@{k}": retrieval.retrieval_hit_rate,
        f"mrr@{k}": retrieval.retrieval_reciprocal_rank,
        f"ndcg@{k}": retrieval.retrieval_normalized_dcg,
    }
    ours = Metrics(theirs)(Ranking(ranks, target, torch.empty(12, 0)), DatasetInfo.of_size(90))
    for name, metric in theirs.items():
        rows = zip(scores, torch.nn.functional.one_hot(target, 90), strict=True)
        assert ours[name] == pytest.approx(np.mean([metric(*row, top_k=k) for row in rows]), 1e-5)


@given(st.lists(st.permutations(range(7)), min_size=1, max_size=9))
def test_list_metrics_equal_their_definitions(orders):
    clicks = [9, 1, 4, 4, 2, 30, 7]
    info = DatasetInfo(list("abcdefg"), torch.tensor(clicks))
    ones = torch.ones(len(orders), dtype=torch.long)
    ours = Metrics(LISTS)(Ranking(ones, ones, torch.tensor(orders)), info)
    listed = [item for order in orders for item in order[:3]]
    times = [Counter(listed)[item] for item in range(7)]
    assert [ours[name] for name in LISTS] == pytest.approx(
        [
            len(set(listed)) / 7,
            np.mean([-log2(clicks[item] / sum(clicks)) for item in listed]),
            np.mean([clicks[item] for item in listed]),
            np.mean([abs(a - b) for a in times for b in times]) / (2 * np.mean(times)),
        ]
    )


def test_examples_with_an_unknown_target_or_no_history_have_lists_too():
    examples = Examples.from_sessions(torch.tensor([0, -1, -1, 2]), torch.tensor([2, 2]))
    scorer = SGNNHN(4, dim=4).scorer()
    ranking = rank_examples(scorer, examples, torch.tensor([5, 9, 6, 1]), depth=2)
    first = scorer(examples.select(slice(1)).to_data())(slice(0, 4))[0]
    assert ranking.ranks.tolist() == [MISS, 2]
    assert ranking.top.tolist() == [first.topk(2).indices.tolist(), [1, 2]]


@pytest.mark.parametrize("model", ["stan", "sgnn_hn"])
def test_exclude_seen_ranks_as_recommend_does_and_scores_only_new_targets(model):
    recommender = sessgnn.fit(random_log(200, items=100), model, overrides=["trainer.max_steps=3"])
    sessions = [["1", "2", "1", "3"], ["?", "4", "?", "4", "5"], ["6", "7", "??"]]
    ranking = recommender.rank(
        ClickLog.from_lists([], sessions), Evaluator(Metrics(["gini@100"]), exclude_seen=True)
    )
    new = [(s[:i], s[i]) for s in sessions for i in range(1, len(s)) if s[i] not in s[:i]]
    assert len(ranking.ranks) == len(new) == 6
    for (prefix, target), rank, top in zip(new, ranking.ranks, ranking.top, strict=True):
        answer = recommender.recommend(prefix, 100, exclude_seen=True)
        if not answer.fallback:
            assert [recommender.item_ids[item] for item in top if item >= 0] == answer.items
            assert rank == (answer.items.index(target) + 1 if target != "??" else MISS)


def test_any_metric_in_validation_monitor_test_evaluate_and_report(capsys):
    own = f"{{_target_:{__name__}.share_of_item_0,k:3}},{{_target_:{__name__}.TargetPopularity}}"
    metrics = [f"metrics=[HR@1,novelty@5,{own}]", "protocol.exclude_seen=true"]
    main(["train", *TINY, *metrics, "trainer.monitor=ndcg@33", "hydra.run.dir=run"])
    run = read(Path("run/metrics.json"))
    added = ["hr@1", "novelty@5", "share_of_item_0@3", "target_popularity", "ndcg@33"]
    assert list(run["valid"])[9:] == list(run["test"])[9:] == added
    assert run["valid"]["ndcg@33"] == max(epoch["valid"]["ndcg@33"] for epoch in run["history"])
    assert (
        run["context"]["examples"] == run["context"]["new_examples"] < run["data"]["test_examples"]
    )
    assert run["parameters"] > 40 * 16
    assert run["timing"]["test_examples_per_second"] > 0

    main(["evaluate", "run/model", "data=demo", *TINY_DATA, *metrics, "hydra.run.dir=again"])
    again = read(Path("again/metrics.json"))["test"]
    assert again == {name: run["test"][name] for name in again} and len(again) == 13
    capsys.readouterr()
    main(["report", "run", "--metrics", "hr@40,target_popularity,novelty@5", "--format", "csv"])
    assert f",1.0,,{run['test']['target_popularity']},," in capsys.readouterr().out
    assert "No run has 'gini@5'" in error_of("report", "run", "--metrics", "gini@5")


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("metrics=[recall@20]", "are hr"),
        ("metrics=[hr@0]", "Unknown metric"),
        ("metrics=[gini@5000]", "1,000 items"),
        ("trainer.monitor=gini@20", "highest value"),
        (f"metrics=[{{_target_:{__name__}.share_of_item_0,name:hr@5}}]", "another `name`"),
        ("baselines=[narm]", "a list from"),
    ],
)
def test_bad_options(option, cause):
    assert cause in error_of("train", *TINY, option)
