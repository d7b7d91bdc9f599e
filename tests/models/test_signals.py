"""The re-ranker's parts, against plain loops."""

import math
from collections import Counter
from dataclasses import replace
from itertools import combinations, pairwise, permutations

import pytest
import torch
from hypothesis import given
from torch.testing import assert_close

from sessgnn.info import DatasetInfo
from sessgnn.models.rerank import (
    ClickDetails,
    ItemLikeness,
    Prefixes,
    Repeats,
    Transitions,
    Trends,
    Triples,
)
from sessgnn.models.rerank.ranker import Ranker
from sessgnn.training.ranker_fitting import MIN_EXAMPLES, CandidateLists, fit_ranker
from tests.helpers import as_data, session_lists

ITEMS = 12


def described(signal, sessions):
    return signal(Prefixes(as_data(sessions)), torch.arange(ITEMS).repeat(len(sessions), 1))


def observed(signal, sessions):
    signal.observe(as_data(sessions))
    return signal


@given(session_lists(30, 70))
def test_prefixes_list_the_latest_first(sessions):
    prefixes = Prefixes(as_data(sessions))
    for row, session in enumerate(sessions):
        latest = session[::-1][:50]
        distinct = list(dict.fromkeys(latest))[:20]
        assert prefixes.clicks[row].tolist() == (latest + [-1] * 50)[:50]
        assert prefixes.distinct[row].tolist() == (distinct + [-1] * 20)[:20]
        assert prefixes.since[row, : len(distinct)].tolist() == list(map(latest.index, distinct))


@given(session_lists())
def test_repeats(sessions):
    features = described(Repeats(), sessions)
    for row, session in enumerate(sessions):
        moves = list(pairwise(session))
        for item in range(ITEMS):
            decayed = sum(0.8**back for back, click in enumerate(session[::-1]) if click == item)
            patterns = [(session[-1], item), (item, session[-1]), (item, item)]
            expected = [100 * decayed, session.count(item), *map(moves.count, patterns)]
            found = features[row, item, [0, 3, 8, 9, 10]].expm1()
            assert found.tolist() == pytest.approx(expected, abs=1e-3)


@given(session_lists())
def test_transitions_hold_the_counts_of_pairs(train):
    signal, expected = observed(Transitions(ITEMS), train), {}
    for session in train:
        for (i, first), (j, second) in combinations(enumerate(session), 2):
            gains = torch.tensor([j - i == 1, (j - i <= 6) / (j - i)])
            expected.setdefault((first, second), torch.zeros(5))[[0, 2]] += gains
            expected.setdefault((second, first), torch.zeros(5))[[1, 3]] += gains
        for pair in ((a, b) for a in set(session) for b in set(session)):
            expected.setdefault(pair, torch.zeros(5))[4] += len(set(session)) ** -0.5
    pairs = [divmod(key, 2**32) for key in signal.pairs.tolist()]
    found = dict(zip(pairs, signal.counts[:, :5].float(), strict=True))
    assert_close(found, expected, rtol=0.01, atol=0)

    of_last = described(signal, [[5, train[0][0]]])[0, :, 1:6].expm1() / 30
    wanted = [expected.get((train[0][0], item), torch.zeros(5)) for item in range(ITEMS)]
    assert_close(of_last, torch.stack(wanted), rtol=0.01, atol=1e-6)


def test_transitions_propose_what_follows_most_and_not_the_session_itself():
    signal = observed(Transitions(ITEMS, proposals=3), [[1, 2], [1, 3], [1, 3], [1, 1], [4, 5]])
    proposed = signal.propose(Prefixes(as_data([[1], [3, 1], [9]])))
    assert proposed.tolist() == [[3, 2, -1], [2, -1, -1], [-1, -1, -1]]


@given(session_lists(4), session_lists(4))
def test_triples(train, sessions):
    runs = Counter(tuple(s[i : i + 3]) for s in train for i in range(len(s) - 2))
    sets = Counter(
        tuple(sorted(s[i] for i in index))
        for s in train
        for index in combinations(range(len(s)), 3)
        if index[2] - index[0] < 5
    )
    features = described(observed(Triples(), train), sessions).expm1() / 5
    for row, session in enumerate(sessions):
        two = list(dict.fromkeys(session[::-1]))[:2]
        for item in range(ITEMS):
            expected = [runs[(*session[-2:], item)], sets[tuple(sorted([*two, item]))]]
            assert features[row, item, 1:3].tolist() == pytest.approx(expected, abs=1e-3)


@given(session_lists())
def test_trends(train):
    signal, clicks = observed(Trends(ITEMS), train), [item for s in train for item in s]
    for item in set(clicks):
        ages = [age for age, click in enumerate(clicks[::-1]) if click == item]
        expected = [
            sum(math.exp(-age / (0.2 * len(clicks))) for age in ages),
            len(ages),
            sum(s[0] == item for s in train),
            sum(s[-1] == item for s in train),
            sum(max(s.count(item) - 1, 0) for s in train),
        ]
        assert signal.counts[item, [0, 1, 4, 5, 7]].tolist() == pytest.approx(expected, abs=1e-4)
        assert signal.seen[item].tolist() == [ages[-1] + 1, ages[0] + 1]


@given(session_lists(8), session_lists())
def test_counting_new_sessions_gives_the_counts_of_all(old, new):
    popularity = as_data(old + new).clicks.bincount(minlength=ITEMS)
    info = replace(DatasetInfo.of_size(ITEMS), popularity=popularity)
    # Recent counts fall at a rate that follows the log's size, so they are left out.
    for make, lasting in [
        (Transitions, lambda s: (s.pairs, s.counts[:, :5])),
        (Trends, lambda s: (s.counts[:, [1, 4, 5, 6, 7]], s.seen)),
        (lambda _: Triples(), lambda s: s.state_dict()),
    ]:
        signal = observed(make(8), old)
        signal.num_items = ITEMS
        signal.observe_more(as_data(new), info)
        found, expected = lasting(signal), lasting(observed(make(ITEMS), old + new))
        assert_close(found, expected, rtol=0, atol=0.13)


def test_item_likeness():
    features = {
        "category": torch.tensor([1, 1, 2, 0]),
        "tags": torch.tensor([[1, 2], [2, 3], [0, 0], [1, 0]]),
        "price": torch.tensor([1.0, 2.0, 4.0, torch.nan]),
        "vector": torch.tensor([[2.0, 0], [3, 4], [0, 1], [0, 0]]),
    }
    info = DatasetInfo(
        list("abcd"), torch.ones(4), features, feature_values={"price": [1, 2, 3, 4]}
    )
    features = ItemLikeness(info)(Prefixes(as_data([[3, 0]])), torch.arange(4).unsqueeze(0))
    to_last = [[1, 1, 0, 0], [1, 0.5, 0, 1], [1, 0.75, 0.25, 0], [1, 0.6, 0, 0]]
    assert_close(features[0, :, 1::4].T, torch.tensor(to_last))


def test_click_details():
    signal = ClickDetails(replace(DatasetInfo.of_size(3), click_features=("event", "gap")))
    sessions, items = as_data([[0, 1, 0]]), torch.arange(3).unsqueeze(0)
    assert not signal(Prefixes(sessions), items)[..., [0, 2, 3, 4]].any()
    sessions.event, sessions.gap = torch.tensor([0, 1, 20]), torch.tensor([-1.0, 30, 5])
    features = signal(Prefixes(sessions), items)[0].expm1()
    assert_close(features[:, 0], torch.tensor([30.0, 5, 0]))
    by_event = torch.tensor([[0.81, 0, 1], [0, 0.9, 0], [0, 0, 0]])
    assert_close(features[:, [5, 6, 12]], by_event)


@torch.no_grad()
def test_shapley_values_are_the_mean_gain_over_all_orders():
    ranker, columns = Ranker([2, 1, 3], 8), [[0, 1], [2], [3, 4, 5]]
    ranker.network[-1].weight.normal_()
    features, reference = torch.randn(2, 5, 6)
    expected = torch.zeros(5, 3)
    for order in permutations(range(3)):
        mixed = reference.clone()
        for part in order:
            before = ranker(mixed)
            mixed[:, columns[part]] = features[:, columns[part]]
            expected[:, part] += (ranker(mixed) - before) / 6
    assert_close(ranker.shapley_values(features, reference), expected)


def lists_of(count, score):
    features = torch.randn(count, 10, 4).half()
    return CandidateLists(
        features, torch.zeros(count, 10, dtype=torch.bool), score(features).argmax(1)
    )


@pytest.mark.parametrize("part", [0, 1, 2])
def test_with_few_examples_the_ranker_follows_the_best_part(part):
    ranker = Ranker([2, 1, 1], 8)
    lists = lists_of(MIN_EXAMPLES - 1, lambda x: x[..., [0, 2, 3][part]])
    assert fit_ranker(ranker, lists) == part
    assert lists.reciprocal_ranks(ranker(lists.features)).mean() > 0.98


def test_a_feature_that_never_varied_has_no_effect():
    ranker, lists = Ranker([2, 1, 1], 8), lists_of(300, lambda x: x[..., 0].abs())
    lists.features[..., 1] = 0
    fit_ranker(ranker, lists)
    assert_close(ranker(lists.features + torch.eye(4)[1]), ranker(lists.features))


def test_with_many_it_learns_what_no_weighted_sum_can():
    def score(x):
        return x[..., 1] * x[..., 2]

    ranker, unmet = Ranker([2, 1, 1], 32), lists_of(200, score)
    assert fit_ranker(ranker, lists_of(1500, score)) is None
    assert unmet.reciprocal_ranks(ranker(unmet.features)).mean() > 0.85
