import pytest
import torch
from hypothesis import given
from torch_geometric.data import Batch, Data

from sessgnn.transforms import (
    History,
    ToIntentUnitGraph,
    ToLosslessGraph,
    ToRelationGraph,
    ToSessionGraph,
)
from tests.helpers import as_data, session_lists


def edges_of(graph, key="edge_index"):
    return [tuple(edge) for edge in graph.x[graph[key]].T.tolist()]


def test_edge_types():
    graph = ToRelationGraph()(Data(clicks=torch.tensor([1, 2, 1, 3, 3])))
    types = dict(zip(edges_of(graph), graph.edge_type.tolist(), strict=True))
    assert types == {(1, 1): 0, (2, 2): 0, (3, 3): 0, (1, 2): 3, (2, 1): 3, (1, 3): 1, (3, 1): 2}


def test_the_multigraph_keeps_order_and_repeats():
    graph = ToLosslessGraph()(Data(clicks=torch.tensor([2, 1, 2, 1, 3])))
    assert edges_of(graph) == [(2, 1), (1, 2), (2, 1), (1, 3)]
    shortcuts = [(1, 1), (1, 2), (1, 3), (2, 1), (2, 2), (2, 3), (3, 3)]
    assert edges_of(graph, "shortcut_index") == shortcuts


def test_intent_units():
    graph = ToIntentUnitGraph()(Data(clicks=torch.tensor([1, 2, 1, 2])))
    assert (graph.x.tolist(), graph.unit_length.tolist()) == ([1, 2, 2, 1], [1, 1, 2, 2])
    assert (graph.unit_index.tolist(), graph.member_index.tolist()) == ([2, 3], [0, 1, 1, 0])
    assert (graph.click_index.tolist(), graph.last_unit_index.tolist()) == (
        [0, 1, 0, 1],
        [[1], [2]],
    )
    within = [[0, 1], [1, 0], [2, 3], [3, 2]]
    across = [[0, 3], [1, 2], [2, 0], [3, 1]]
    reversed_across = [[0, 2], [1, 3], [2, 1], [3, 0]]
    by_type = [graph.edge_index[:, graph.edge_type == kind].T.tolist() for kind in range(4)]
    assert by_type == [within, across, within, reversed_across]


def test_edge_weights_count_transitions():
    graph = ToSessionGraph(weighted=True)(Data(clicks=torch.tensor([2, 1, 2, 1])))
    assert (edges_of(graph), graph.edge_weight.tolist()) == ([(1, 2), (2, 1)], [1, 2])


@pytest.mark.parametrize(
    "transform",
    [ToRelationGraph(5), ToLosslessGraph(5), ToSessionGraph(5, True), ToIntentUnitGraph(5, 3)],
    ids=repr,
)
@given(sessions=session_lists())
def test_a_batch_equals_collated_single_graphs(transform, sessions):
    whole = transform(as_data(sessions))
    collated = Batch.from_data_list([transform(Data(clicks=torch.tensor(s))) for s in sessions])
    for key, value in collated:
        assert torch.equal(whole[key], value), key


@given(sessions=session_lists(num_items=4))
def test_history(sessions):
    expected = [
        (
            row,
            item,
            clicks.count(item),
            clicks[::-1].index(item),
            len(clicks) - 1 - clicks.index(item),
            sum(clicks[at : at + 2] == [clicks[-1], item] for at in range(len(clicks))),
        )
        for row, clicks in enumerate(sessions)
        for item in sorted(set(clicks))
    ]
    assert list(map(tuple, torch.stack(History.of(as_data(sessions))[:6]).T.tolist())) == expected
