from collections import Counter
from itertools import pairwise, permutations

import pytest
from hypothesis import example, given

from sessgnn.transforms import ToHypergraph, ToItemGraph, ToOverlapGraph
from tests.helpers import as_data, session_lists


def weighted(edge_index, edge_weight):
    assert edge_index.unique(dim=1).shape == edge_index.shape or edge_index.numel() == 0
    return dict(zip(map(tuple, edge_index.T.tolist()), edge_weight.tolist(), strict=True))


@pytest.mark.parametrize("num_items", [None, 12])
@given(sessions=session_lists())
@example(sessions=[[5], [7]])
def test_item_graph_counts_transitions_within_sessions(num_items, sessions):
    graph = ToItemGraph(num_items)(as_data(sessions))
    expected = Counter(pair for session in sessions for pair in pairwise(session))
    assert weighted(graph.x[graph.edge_index], graph.edge_weight) == expected
    assert graph.num_nodes == (num_items or len({item for s in sessions for item in s}))


@given(session_lists())
def test_hypergraph_has_each_item_once_in_each_of_its_sessions(sessions):
    graph = ToHypergraph()(as_data(sessions))
    node, hyperedge = graph.hyperedge_index
    found = list(zip(graph.x[node].tolist(), hyperedge.tolist(), strict=True))
    assert found == sorted({(item, at) for at, session in enumerate(sessions) for item in session})


@given(session_lists())
def test_overlap_graph_is_jaccard(sessions):
    graph = ToOverlapGraph()(as_data(sessions))
    expected = {
        (a, b): len(first & second) / len(first | second)
        for (a, first), (b, second) in permutations(enumerate(map(set, sessions)), 2)
        if first & second
    }
    assert weighted(graph.edge_index, graph.edge_weight) == pytest.approx(expected)
    assert graph.num_nodes == len(sessions)


@pytest.mark.parametrize("transform", [ToItemGraph(3), ToHypergraph(3)])
def test_ids_outside_the_catalogue_are_refused(transform):
    with pytest.raises(ValueError, match="from 0 to 2"):
        transform(as_data([[0, 3]]))


def test_a_huge_overlap_is_refused():
    with pytest.raises(ValueError, match="overlap too much"):
        ToOverlapGraph()(as_data([[1]] * 10_001))
