import pytest
import torch
from hypothesis import example, given
from torch.testing import assert_close
from torch_geometric.loader import DataLoader
from torch_geometric.typing import WITH_TORCH_SPARSE, SparseTensor

from benchmarks.plain import two_view as plain
from sessgnn.nn import (
    ItemGraphConv,
    SessionGraphConv,
    SessionHypergraphConv,
    SoftAttentionReadout,
    session_hypergraph_conv,
)
from sessgnn.transforms import ToHypergraph, ToItemGraph, ToOverlapGraph
from tests.helpers import as_data, session_lists

pytestmark = pytest.mark.filterwarnings("ignore:Sparse (CSR|invariant)")
NEEDS_EXTRA = pytest.param(
    "SparseTensor",
    marks=pytest.mark.skipif(not WITH_TORCH_SPARSE, reason="needs the extra 'sparse'"),
)
FORMS = ["edge_index", "cached", "csr", "coo", NEEDS_EXTRA]


def in_form(form, edge_index, weight, size):
    """A layer's graph arguments. Matrices are transposed, by PyG's convention."""
    if form in ("edge_index", "cached"):
        return edge_index, weight
    if form == "SparseTensor":
        return (SparseTensor.from_edge_index(edge_index, weight, size).t(),)
    values = torch.ones(edge_index.size(1)) if weight is None else weight
    transposed = torch.sparse_coo_tensor(edge_index.flip(0), values, size[::-1])
    return (transposed.to_sparse_csr() if form == "csr" else transposed,)


def assert_applies(conv, graph, operator):
    x = torch.randn(operator.size(0), 5, requires_grad=True)
    inputs, upstream = [x, *conv.parameters()], torch.randn_like(x)
    expected = operator.to_dense().float() @ (x @ inputs[1].T if inputs[1:] else x)
    gradients = torch.autograd.grad(expected, inputs, upstream)
    for _ in range(2):  # The second time from the cache, if there is one.
        found = conv(x, *graph)
        assert_close(found, expected)
        assert_close(torch.autograd.grad(found, inputs, upstream), gradients)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("normalization", ["row", "column"])
@given(sessions=session_lists())
@example(sessions=[[5]])
def test_item_graph_conv(form, normalization, sessions):
    graph = ToItemGraph(12)(as_data(sessions))
    assert_applies(
        ItemGraphConv(5, normalization=normalization, cached=form == "cached"),
        in_form(form, graph.edge_index, graph.edge_weight, (12, 12)),
        plain.transition_operator(sessions, 12, normalization),
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("weight", [True, False])
@given(sessions=session_lists())
def test_session_graph_conv(form, weight, sessions):
    graph = ToOverlapGraph()(as_data(sessions))
    assert_applies(
        SessionGraphConv(5, weight, cached=form == "cached"),
        in_form(form, graph.edge_index, graph.edge_weight, graph.size()),
        plain.overlap_operator(sessions),
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("max_fill", [0, 50])
@given(sessions=session_lists(num_items=4))
@example(sessions=[[0], [0, 1], [1], [2, 1], [0, 2], [1, 1]])  # More hyperedges than nodes.
def test_hypergraph_conv(form, max_fill, monkeypatch, sessions):
    monkeypatch.setattr(session_hypergraph_conv, "_MAX_FILL", max_fill)
    graph = ToHypergraph(4)(as_data(sessions))
    assert_applies(
        SessionHypergraphConv(cached=form == "cached"),
        in_form(form, graph.hyperedge_index, None, (4, len(sessions))),
        plain.hypergraph_operator(sessions, 4, "sessions"),
    )


def test_an_item_gathers_from_its_successors():
    graph = ToItemGraph()(as_data([[0, 1], [0, 1], [0, 2]]))
    x = torch.tensor([[4.0], [8.0], [16.0]])
    found = ItemGraphConv(1, weight=False)(x, graph.edge_index, graph.edge_weight)
    assert found.flatten().tolist() == [9, 8, 16]


@pytest.mark.parametrize("form", FORMS)
def test_hyperedge_weights_weigh_the_messages_too(form):
    graph = in_form(form, torch.tensor([[0, 1, 1, 2], [0, 0, 1, 1]]), None, (3, 2))[0]
    conv = SessionHypergraphConv(cached=form == "cached")
    found = conv(torch.tensor([[1.0], [2.0], [4.0]]), graph, torch.tensor([1.0, 3.0]))
    assert found.flatten().tolist() == [1.5, 2.625, 3]


@pytest.mark.parametrize("cached", [False, True])
def test_no_hyperedges_give_zeros(cached):
    nothing = torch.empty(2, 0, dtype=torch.long)
    assert SessionHypergraphConv(cached)(torch.ones(2, 1), nothing).tolist() == [[0], [0]]


@pytest.mark.parametrize(
    "conv", [ItemGraphConv(2, False, cached=True), SessionHypergraphConv(True)]
)
def test_edge_weights_can_be_learned(conv):
    x, edge_index = torch.randn(3, 2).double(), torch.tensor([[0, 1, 1], [1, 2, 0]])
    weight = torch.rand(3).double().add(0.5).requires_grad_()
    assert torch.autograd.gradcheck(lambda weight: conv(x, edge_index, weight), weight)


def test_the_cache_never_serves_another_graph():
    conv, x = ItemGraphConv(1, weight=False, cached=True), torch.tensor([[2.0], [4.0]])
    assert conv(x, torch.tensor([[0], [1]])).tolist() == [[3], [4]]
    assert conv(x, torch.tensor([[1], [0]])).tolist() == [[2], [3]]


@pytest.mark.parametrize(
    ("transform", "conv", "keys"),
    [
        (ToItemGraph(), ItemGraphConv(4), ["edge_index", "edge_weight"]),
        (ToHypergraph(), SessionHypergraphConv(), ["hyperedge_index"]),
        (ToOverlapGraph(), SessionGraphConv(4), ["edge_index", "edge_weight"]),
    ],
)
def test_the_stock_loader_batches_like_one_by_one(transform, conv, keys):
    logs = [[[5]], [[5, 5]], [[5], [5, 7], [7], [7, 5]], [[5, 7, 5, 9]]]
    graphs = [transform(as_data(sessions)) for sessions in logs]
    features = [torch.randn(graph.num_nodes, 4) for graph in graphs]
    batch = next(iter(DataLoader(graphs, batch_size=4)))
    alone = [conv(x, *(g[key] for key in keys)) for x, g in zip(features, graphs, strict=True)]
    assert_close(conv(torch.cat(features), *(batch[key] for key in keys)), torch.cat(alone))
    assert batch.x is None or batch.x.tolist() == [5, 5, 5, 7, 5, 7, 9]


def test_readout_takes_sessions_longer_than_its_positions():
    short, long = SoftAttentionReadout(4, 2), SoftAttentionReadout(4, 5)
    state = short.state_dict()
    long.load_state_dict(state | {"position.weight": state["position.weight"][[0, 1, 1, 1, 1]]})
    clicks, count = torch.randn(6, 4), torch.tensor([5, 1])
    assert_close(short(clicks, count), long(clicks, count))
