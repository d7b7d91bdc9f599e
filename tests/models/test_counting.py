"""The counting baselines, against loops over sessions."""

import math
import os
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given

import sessgnn
from sessgnn.api import compose_config
from sessgnn.data import build_source
from sessgnn.models.cooccurrence import top_in_groups
from tests.helpers import as_data, model_of, session_lists

ITEMS = 12


def since(session):
    return {item: session[::-1].index(item) for item in session}


def item_knn(train, session):
    holding = [{at for at, s in enumerate(train) if item in s} for item in range(ITEMS)]
    last = holding[session[-1]]
    return {
        item: len(last & other) / math.sqrt((len(last) + 20) * (len(other) + 20))
        for item, other in enumerate(holding)
    }


def rules(train, session):
    scores = Counter()
    for clicks in train:
        for at in [at for at, item in enumerate(clicks) if item == session[-1]]:
            for gap, item in enumerate(clicks[at + 1 : at + 11], 1):
                scores[item] += 1 / gap
    return scores


def vsknn(train, session):
    scores, ago = Counter(), since(session)
    for clicks in train:
        if shared := set(clicks) & set(session):
            similarity = sum(1 - ago[item] / len(session) for item in shared)
            for item in set(clicks):
                idf = 1 + math.log(len(train) / sum(item in other for other in train))
                scores[item] += similarity * idf / (1 + min(map(ago.get, shared)))
    return scores


def stan(train, session):
    scores, ago = Counter(), since(session)
    for number, clicks in enumerate(train, 1):
        if shared := set(clicks) & set(session):
            cosine = sum(math.exp(-ago[item] / 2.5) for item in shared)
            cosine /= math.sqrt(len(session) * len(set(clicks)))
            place = since(clicks)
            for item in place:
                distance = abs(place[item] - place[min(shared, key=ago.get)])
                scores[item] += cosine * math.exp(number / len(train) - 1 - distance / 5)
    return scores


REFERENCES = {
    "pop": lambda train, session: {},
    "spop": lambda train, session: Counter(session),
    "recent": lambda train, session: {item: 1 / (1 + n) for item, n in since(session).items()},
    "itemknn": item_knn,
    "sr": rules,
    "vsknn": vsknn,
    "stan": stan,
}


def fitted(train, **config):
    model = model_of(config, ITEMS)
    model.observe(as_data(train))
    return model


@pytest.mark.parametrize("name", REFERENCES)
@given(train=session_lists(ITEMS), sessions=session_lists(ITEMS))
def test_scores_and_ties(name, train, sessions):
    model = fitted(train, name=name)
    expected = [
        [REFERENCES[name](train, s).get(item, 0) for item in range(ITEMS)] for s in sessions
    ]
    counted = model(as_data(sessions)).toarray().astype(np.float32)
    np.testing.assert_allclose(counted, expected, rtol=1e-5)

    clicks = Counter(item for session in train for item in session)
    scores = model.scorer()(as_data(sessions))
    for ours, own in zip(scores(slice(None)), counted, strict=True):
        order = sorted(range(ITEMS), key=lambda item: (-own[item], -clicks[item], item))
        assert ours.argsort(descending=True).tolist() == order
        assert len(ours.unique()) == ITEMS
    assert torch.equal(scores(torch.tensor([3, 3, 0])), scores(slice(None))[:, [3, 3, 0]])


def test_only_the_nearest_and_the_latest_sessions_vote():
    train, session = [[1, 2, 3], [2, 4], [2, 5]], as_data([[1, 2]])
    assert fitted(train, name="vsknn", neighbours=1)(session).indices.tolist() == [1, 2, 3]
    assert fitted(train, name="vsknn", sample=1)(session).indices.tolist() == [1, 2, 3, 5]


def test_top_in_groups():
    group, value = np.array([0, 0, 0, 2, 3, 3, 3]), np.array([3, 1, 2, 5, 1, 1, 1.0])
    assert sorted(top_in_groups(group, value, 2)) == [0, 2, 3, 5, 6]


def test_a_blend_adds_the_baselines_share_to_the_logits():
    blend = {"name": "spop", "weight": 2.0, "floor": 0.5, "count_weight": 4.0}
    model, session = fitted([[1, 2]], name="stamp", blend=blend), as_data([[3, 3, 4]])
    gain = model.scorer()(session)(slice(None)) - model.network.scorer()(session)(slice(None))
    expected = [0, 0, 0, 2 * math.log(3) + 4, 2 * math.log(2) + 2] + [0] * 7
    assert gain[0].tolist() == pytest.approx(expected, abs=1e-5)


def test_a_table_with_an_index_out_of_range_is_refused():
    state = fitted([[1, 2]], name="sr").state_dict()
    state["table.indices"] += ITEMS
    with pytest.raises(ValueError, match="indices"):
        model_of({"name": "sr"}, ITEMS).load_state_dict(state)


@pytest.mark.skipif("SESSGNN_DATA" not in os.environ, reason="needs the benchmarks")
def test_recent_reaches_its_known_figure_on_tmall():
    config = compose_config("data=tmall", "model=recent", "protocol=full")
    log = build_source(config["data"]).load()
    test = sessgnn.api.Experiment.from_config(config).run(log, log.stats()).metrics["test"]
    assert 0.4527 <= test["hr@20"] < 0.46
    assert 0.1847 <= test["mrr@20"] < 0.19
