"""The batch, its click columns, and the augmentations."""

from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Batch
from torch_geometric.transforms import ToUndirected

from sessgnn import transforms
from sessgnn.transforms import CropClicks, MaskClicks, ReorderClicks, SessionData, ToStarGraph
from tests.helpers import as_data, session_lists

GRAPHS = ["ToClickSequence", "ToSessionGraph", "ToStarGraph", "ToRelationGraph", "ToLosslessGraph"]


def numbered(sessions):
    data = as_data(sessions)
    number = torch.arange(len(data.clicks))
    return SessionData(**data.to_dict(), number=number, y=torch.arange(len(sessions)))


def split(values, length):
    return [part.tolist() for part in values.split(length.tolist())]


@pytest.mark.parametrize("name", GRAPHS)
@given(sessions=session_lists(), max_length=st.integers(1, 5))
def test_a_column_is_cut_and_batched_with_its_clicks(name, sessions, max_length):
    data, transform = numbered(sessions), getattr(transforms, name)(max_length)
    expected = [n for numbers in split(data.number, data.length) for n in numbers[-max_length:]]
    singles = [transform(data.select_sessions(torch.tensor([b]))) for b in range(len(sessions))]
    for graph in (transform(data), Batch.from_data_list(singles)):
        assert graph.column("number").tolist() == expected
        covered = graph.x[graph.click_index] if "click_index" in graph else graph.x
        assert covered.tolist() == data.clicks[expected].tolist()
        assert graph.candidates is None


@pytest.mark.parametrize("sessions", [[[1, 2]], [[1, 2, 3], [4]]])
def test_pygs_transforms_take_nothing_of_a_session_for_an_edge_attribute(sessions):
    graph = ToStarGraph()(numbered(sessions))
    assert graph.num_edges == len(sessions)
    both_ways = ToUndirected()(graph).to_dict()
    assert [key for key in both_ways if not torch.equal(both_ways[key], graph[key])] == [
        "edge_index"
    ]


@given(sessions=session_lists(), rows=st.lists(st.integers(0, 5), min_size=1))
def test_selecting_sessions(sessions, rows):
    rows = [row % len(sessions) for row in rows]
    data = numbered(sessions)
    chosen = ToStarGraph(2)(data).select_sessions(torch.tensor(rows))
    assert split(chosen.clicks, chosen.length) == [sessions[row] for row in rows]
    assert torch.equal(data.clicks[chosen.number], chosen.clicks)
    assert (chosen.y.tolist(), chosen.x) == (rows, None)


@pytest.mark.parametrize("kind", [CropClicks, MaskClicks, ReorderClicks])
@given(sessions=session_lists(), tenths=st.integers(0, 10))
def test_augmentations(kind, sessions, tenths):
    data = numbered(sessions)
    changed = kind(tenths / 10)(ToStarGraph(3)(data))
    assert torch.equal(data.clicks[changed.number], changed.clicks)
    assert (changed.y.tolist(), changed.x) == (data.y.tolist(), None)
    pairs = zip(split(data.number, data.length), split(changed.number, changed.length), strict=True)
    for before, after in pairs:
        size = max(len(before) * tenths // 10, 1)
        if kind is CropClicks:
            assert after in [before[i : i + size] for i in range(len(before) - size + 1)]
        elif kind is MaskClicks:
            assert after == [n for n in before if n in after]
            assert after[-1] == before[-1]
        else:
            assert sorted(after) == before
            moved = [old for old, new in zip(before, after, strict=True) if old != new]
            assert not moved or moved[-1] - moved[0] < size


@pytest.mark.parametrize(
    ("augment", "expected"),
    [
        (CropClicks(0.7), {(0, 1): 1 / 2, (1, 2): 1 / 2}),
        (MaskClicks(0.25), {(0, 1, 2): 9 / 16, (0, 2): 3 / 16, (1, 2): 3 / 16, (2,): 1 / 16}),
        (ReorderClicks(0.7), {(0, 1, 2): 1 / 2, (1, 0, 2): 1 / 4, (0, 2, 1): 1 / 4}),
    ],
)
def test_each_outcome_has_its_probability(augment, expected):
    changed = augment(as_data([[0, 1, 2]] * 4000))
    counts = Counter(map(tuple, split(changed.clicks, changed.length)))
    assert {key: count / 4000 for key, count in counts.items()} == pytest.approx(expected, abs=0.03)
