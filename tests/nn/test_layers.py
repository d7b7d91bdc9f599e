import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import MessagePassing

from sessgnn.nn import (
    GatedSessionConv,
    Highway,
    ItemGraphConv,
    SelfAttentionConv,
    SessionGraphConv,
    StarGraphConv,
    StarReadout,
)
from sessgnn.transforms import ToSessionGraph, ToStarGraph
from tests.helpers import run_python


def messages(x, edge_index, edge_weight=None):
    """What the GRU receives when both projections are the identity."""
    conv, seen = GatedSessionConv(x.size(1)), []
    for lin in (conv.lin_in, conv.lin_out):
        torch.nn.init.eye_(lin.weight)
        torch.nn.init.zeros_(lin.bias)
    conv.gru.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    conv(x, edge_index, edge_weight)
    return seen[0].tolist()


def test_messages_are_normalised_by_degree():
    graph = ToSessionGraph()(Data(clicks=torch.tensor([2, 3, 5, 4, 5, 7])))
    received = messages(torch.eye(5), graph.edge_index)  # Nodes are the items 2, 3, 4, 5, 7.
    assert received[3] == [0, 0.5, 0.5, 0, 0] + [0, 0, 0.5, 0, 0.5]  # noqa: RUF005
    assert received[0] == [0, 0, 0, 0, 0] + [0, 1, 0, 0, 0]  # noqa: RUF005


def test_edge_weights_weigh_the_average():
    x, edge_index = torch.tensor([[4.0], [8.0], [1.0]]), torch.tensor([[0, 1], [2, 2]])
    assert messages(x, edge_index, torch.tensor([3.0, 1.0])) == [[0, 1], [0, 1], [5, 0]]
    assert messages(x, edge_index, torch.zeros(2)) == [[0, 0]] * 3


@pytest.mark.parametrize("sessions", [[[5], [5, 5], [5, 7, 5, 9]], [[5], [7]]])
def test_batched_equals_one_by_one(sessions):
    table = torch.randn(10, 6)
    ggnn, star_conv, attention = GatedSessionConv(6), StarGraphConv(6), SelfAttentionConv(6, 2)
    readout = StarReadout(6)

    def outputs(graph):
        x = table[graph.x]
        satellites, star = star_conv(x, graph.edge_index, graph.star_index)
        session = readout(satellites[graph.click_index], graph.click_count, star)
        return ggnn(x, graph.edge_index), attention(x, graph.batch), satellites, star, session

    graphs = [ToStarGraph()(Data(clicks=torch.tensor(session))) for session in sessions]
    batched = outputs(next(iter(DataLoader(graphs, batch_size=3))))
    for together, *alone in zip(batched, *map(outputs, graphs), strict=True):
        assert together.isfinite().all()
        assert_close(together, torch.cat(alone))


@pytest.mark.parametrize("layer_class", [StarGraphConv, SelfAttentionConv])
def test_graphs_may_be_interleaved(layer_class):
    layer, x, batch = layer_class(4), torch.randn(5, 4), torch.tensor([1, 0, 1, 0, 1])
    no_edges = torch.empty(2, 0, dtype=torch.long)

    def run(x, batch=None):
        return layer(x, no_edges, batch)[0] if layer_class is StarGraphConv else layer(x, batch)

    assert_close(run(x, batch)[batch == 1], run(x[batch == 1]))


@pytest.mark.parametrize(
    "layer_class",
    [
        GatedSessionConv,
        StarGraphConv,
        SelfAttentionConv,
        Highway,
        StarReadout,
        ItemGraphConv,
        SessionGraphConv,
    ],
)
def test_reset_reaches_every_parameter(layer_class):
    layer = layer_class(4)
    for parameter in layer.parameters():
        torch.nn.init.constant_(parameter, 7)
    layer.reset_parameters()
    assert not any((parameter == 7).any() for parameter in layer.parameters())
    assert repr(layer).startswith(f"{layer_class.__name__}(4")
    assert isinstance(layer, MessagePassing) == layer_class.__name__.endswith("Conv")


ONLY_PYG = """
import sys
for name in "hydra omegaconf lightning polars pooch pydantic rich safetensors".split():
    sys.modules[name] = None

import torch
from torch_geometric.nn import Sequential
import sessgnn.losses, sessgnn.transforms
from sessgnn.nn import GatedSessionConv, Highway, ItemGraphConv, StarGraphConv

torch.manual_seed(0)
x, edge_index, y = torch.randn(30, 8), torch.randint(30, (2, 90)), torch.randint(3, (30,))
model = Sequential("x, edge_index", [
    (GatedSessionConv(8), "x, edge_index -> h"),
    (StarGraphConv(8), "h, edge_index -> h, star"),
    (ItemGraphConv(8), "h, edge_index -> h"),
    (Highway(8), "x, h -> h"),
    torch.nn.Linear(8, 3),
])
optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
for _ in range(100):
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(x, edge_index), y).backward()
    optimizer.step()
print((model(x, edge_index).argmax(1) == y).sum().item())
"""


def test_layers_train_on_any_graph_with_only_pyg_installed():
    assert run_python("-c", ONLY_PYG).strip() == "30"
