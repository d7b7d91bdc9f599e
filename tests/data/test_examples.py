import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sessgnn.api import compose_config
from sessgnn.data import ClickLog, Examples, SessionLoader, build_source
from sessgnn.errors import SessgnnError
from sessgnn.evaluation import ranking_metrics
from sessgnn.transforms import ToStarGraph
from tests.helpers import session_lists


def histories(data):
    return [part.tolist() for part in data.clicks.split(data.length.tolist())]


@given(train=session_lists(8), test=session_lists(12), min_prefix=st.integers(1, 3))
def test_examples_are_every_prefix_less_its_unknown_items(train, test, min_prefix):
    log = ClickLog.from_lists(train, test, min_prefix)
    item_ids, counts = log.info().item_ids, log.info().popularity
    clicks = [item for session in train for item in session]
    assert item_ids == [str(item) for item in dict.fromkeys(clicks)]
    assert counts.tolist() == [clicks.count(int(item)) for item in item_ids]

    code = {int(item): place for place, item in enumerate(item_ids)}
    cuts = [(s[:cut], s[cut]) for s in test for cut in range(min_prefix, len(s))]
    data = log.examples("test", item_ids).to_data()
    assert histories(data) == [[code[i] for i in prefix if i in code] for prefix, _ in cuts]
    assert data.y.tolist() == [code.get(target, -1) for _, target in cuts]
    assert log.stats()["test_examples"] == len(cuts)


def test_holdout_takes_the_latest_sessions_and_their_items_out_of_training():
    log = ClickLog.from_lists([[1, 2], [2, 3, 1], [3, 4], [4, 5, 1]], [[1, 6]])
    held = log.hold_out(0.5)
    assert held.clicks["split"].to_list() == ["train"] * 5 + ["valid"] * 5 + ["test"] * 2
    assert held.info().item_ids == ["1", "2", "3"]
    assert held.stats() == log.stats()
    with pytest.raises(SessgnnError, match="leaves none"):
        log.hold_out(0.9)


def test_fingerprint_tells_apart_near_twins():
    logs = [
        ClickLog.from_lists([[1, 23], [4, 5, 6]], [[1, 4]]),
        ClickLog.from_lists([[12, 3], [4, 5, 6]], [[1, 4]]),
        ClickLog.from_lists([[1, 23, 4], [5, 6]], [[1, 4]]),
        ClickLog.from_lists([[1, 23]], [[4, 5, 6], [1, 4]]),
        ClickLog.from_lists([[1, 23], [4, 5, 6]], [[1, 5]]),
        ClickLog.from_lists([[1, 23], [4, 5, 6]], [[1, 4]], min_prefix=2),
    ]
    assert len({log.stats()["fingerprint"] for log in logs}) == len(logs)


def epochs(shuffle, seed=0):
    examples = Examples.from_sessions(torch.arange(1001), torch.tensor([1001]))
    loader = SessionLoader(examples, 300, ToStarGraph(3), shuffle, seed)
    assert len(loader) == 4
    return [torch.cat([batch.y for batch in loader]).tolist() for _ in range(2)]


@pytest.mark.parametrize("shuffle", [0.2, 1])
def test_each_epoch_sees_each_example_once_in_a_new_seeded_order(shuffle):
    first, second = epochs(shuffle)
    assert sorted(first) == sorted(second) == list(range(1, 1001))
    assert first != second
    assert epochs(shuffle) == [first, second] != epochs(shuffle, seed=1)


def test_low_shuffle_stays_near_time_order():
    assert epochs(0)[0] == list(range(1, 1001))
    assert min(epochs(0.2)[0][-100:]) > 600


def test_the_demo_is_seeded_and_popularity_cannot_learn_it():
    log, again = (build_source(compose_config()["data"]).load() for _ in range(2))
    assert log.stats() == again.stats()
    item_ids, counts = log.info().item_ids, log.info().popularity
    target = log.examples("test", item_ids).target
    hit_rate = ranking_metrics((counts >= counts[target, None]).sum(1))["hr@20"]
    assert hit_rate < 1.5 * 20 / len(item_ids)
