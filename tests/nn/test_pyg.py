"""The layers under PyG's options, heterogeneous graphs and explainers."""

import copy

import pytest
import torch
from torch.nn import Module
from torch.testing import assert_close
from torch_geometric import EdgeIndex
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
from torch_geometric.nn import HeteroConv, to_hetero

from sessgnn import nn
from tests.helpers import run_python

pytestmark = pytest.mark.filterwarnings("ignore:Sparse (CSR|invariant)")
D = 4
FLIPPED = {"flow": "target_to_source"}
# Unsorted, with a self-loop and uneven degrees; as many edges as nodes, so a mask fits either.
EDGES = torch.tensor([[3, 0, 1, 4, 1, 0], [2, 1, 1, 2, 2, 3]])
ACROSS = torch.tensor([[3, 0, 1, 4, 1, 0], [2, 1, 1, 2, 2, 0]])  # From 5 sources to 4 targets.
WEIGHT = torch.tensor([1.0, 2.0, 0.5, 3.0, 1.5, 4.0])
TYPE = torch.tensor([0, 1, 2, 3, 1, 0])

LAYERS = {
    "gated": lambda **kw: nn.GatedSessionConv(D, **kw),
    "context": lambda **kw: nn.ContextAttentionConv(D, **kw),
    "relation": lambda **kw: nn.RelationAttentionConv(D, **kw),
    "hetero": lambda **kw: nn.HeteroAttentionConv(D, **kw),
    "shortcut": lambda **kw: nn.ShortcutAttentionConv(D, D, **kw),
    "order": lambda **kw: nn.EdgeOrderConv(D, D, **kw),
    "star": lambda **kw: nn.StarGraphConv(D, **kw),
    "item": lambda **kw: nn.ItemGraphConv(D, **kw),
    "item-column-cached": lambda **kw: nn.ItemGraphConv(D, True, "column", True, **kw),
    "session": lambda **kw: nn.SessionGraphConv(D, **kw),
    "hyper": lambda **kw: nn.SessionHypergraphConv(**kw),
    "hyper-cached": lambda **kw: nn.SessionHypergraphConv(True, **kw),
    "self": lambda **kw: nn.SelfAttentionConv(D, 2, **kw),
}
WITH_EDGES = [name for name in LAYERS if name != "self"]
ONE_WAY = ["context", "relation", "hetero", "shortcut", "order"]
ITEM = ["item", "item-column-cached", "session"]
BIPARTITE = [(name, {}) for name in ["gated", *ONE_WAY]] + [(n, FLIPPED) for n in ["gated", *ITEM]]


def make(name, **options):
    torch.manual_seed(1)  # The same parameters, whatever the options.
    return LAYERS[name](**options)


def arguments(name, x, edge_index, weight, edge_type):
    weight, edge_type = (WEIGHT, TYPE) if weight is None else (weight, edge_type)
    if name == "context":
        return x, edge_index, weight, x
    if name in ("relation", "hetero"):
        return x, edge_index, edge_type
    if name == "self":
        return (x,)
    return (x, edge_index, weight) if name in ["gated", *ITEM] else (x, edge_index)


class Model(Module):
    def __init__(self, name, **options):
        super().__init__()
        self.name, self.conv = name, make(name, **options)

    def forward(self, x, edge_index, edge_weight=None, edge_type=None):
        out = self.conv(*arguments(self.name, x, edge_index, edge_weight, edge_type))
        return torch.cat(out) if self.name == "star" else out


def with_gradient(model, x, edge_index):
    out = model(x, edge_index)
    return out, torch.autograd.grad(out.sin().sum(), x)


def on_joined_graph(model, source, target):
    joined = ACROSS + torch.tensor([[0], [len(source)]])
    return model(torch.cat([source, target]), joined)[len(source) :]


@pytest.mark.parametrize("name", WITH_EDGES)
def test_reversed_flow_equals_flipped_edges(name):
    x = torch.randn(6, D, requires_grad=True)
    found = with_gradient(Model(name, **FLIPPED), x, EDGES)
    assert_close(found, with_gradient(Model(name), x, EDGES.flip(0)))
    assert not torch.allclose(found[0], Model(name)(x, EDGES))


def test_reversed_flow_on_a_sparse_matrix():
    x = torch.randn(6, D)
    adj_t = torch.sparse_coo_tensor(EDGES.flip(0), WEIGHT, (6, 6))
    assert_close(make("item", **FLIPPED)(x, adj_t), make("item")(x, EDGES.flip(0), WEIGHT))


def test_reversed_flow_with_separate_neighbours():
    x, neighbours = torch.randn(4, D), torch.randn(5, D)
    found = make("context", **FLIPPED)(x, ACROSS.flip(0), WEIGHT, x, neighbours)
    assert_close(found, make("context")(x, ACROSS, WEIGHT, x, neighbours))


@pytest.mark.parametrize("name", ["item", "hyper"])
@pytest.mark.parametrize("by", ["row", "col"])
def test_a_sorted_edge_index_equals_a_plain_tensor(name, by):
    x, edges = torch.randn(6, D, requires_grad=True), EdgeIndex(EDGES).sort_by(by)[0]
    model = Model(name)
    assert_close(with_gradient(model, x, edges), with_gradient(model, x, edges.as_tensor()))


@pytest.mark.parametrize(("aggr", "expected"), [("mean", 5), ("sum", 20), ("max", 12), ("min", 8)])
@pytest.mark.parametrize("name", ["gated", "star"])
def test_gated_aggregation(name, aggr, expected):
    layer, seen = make(name, aggr=aggr), []
    conv = layer.conv if name == "star" else layer
    torch.nn.init.eye_(conv.lin_in.weight)
    torch.nn.init.zeros_(conv.lin_in.bias)
    conv.gru.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    x = torch.tensor([[4.0], [8.0], [1.0]]).expand(3, D)
    conv(x, torch.tensor([[0, 1], [2, 2]]), torch.tensor([3.0, 1.0]))
    assert seen[0][:, 0].tolist() == [0, 0, expected]


@pytest.mark.parametrize("name", ["context", "relation", "hetero", "shortcut", "self"])
def test_aggr_reduces_the_attention_weighted_messages(name):
    model, seen = Model(name, aggr="max"), []
    model.conv.register_message_forward_hook(lambda _, args, out: seen.extend([args[0], out]))
    model.conv.register_aggregate_forward_hook(lambda _, args, out: seen.append(out))
    model(torch.randn(6, D), EDGES)
    given, messages, reduced = seen
    assert_close(reduced[2], messages[given.get("index", EDGES[1]) == 2].amax(0))


@pytest.mark.parametrize("name", ["gated", "star", "hyper", *ITEM])
@pytest.mark.parametrize("options", [{"decomposed_layers": 2}, {"node_dim": 0}])
def test_options_that_keep_the_result(name, options):
    x = torch.randn(6, D)
    assert_close(Model(name, **options)(x, EDGES), Model(name)(x, EDGES))


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        *[(name, "aggr", "max") for name in ["order", "hyper", *ITEM]],
        *[(name, "decomposed_layers", 2) for name in ["self", *ONE_WAY]],
        *[(name, "node_dim", 1) for name in LAYERS],
        ("gated", "aggr", ["sum", "max"]),
        ("shortcut", "aggr", None),
        ("self", "flow", "target_to_source"),
    ],
)
def test_options_against_the_maths_are_refused(name, option, value):
    with pytest.raises(ValueError, match=f"cannot take {option}="):
        make(name, **{option: value})


@pytest.mark.parametrize(("name", "options"), BIPARTITE)
def test_a_pair_equals_the_joined_graph(name, options):
    model = Model(name, **options)
    for rows in (5, 7):  # The same edges, so a cache must notice the new number of sources.
        source, target = torch.randn(rows, D), torch.randn(4, D)
        expected = on_joined_graph(Model(name, **options), source, target)
        assert_close(model((source, target), ACROSS), expected)


def test_a_pair_with_a_sparse_matrix():
    conv, pair = make("item", **FLIPPED), (torch.randn(5, D), torch.randn(4, D))
    adj_t = torch.sparse_coo_tensor(ACROSS.flip(0), WEIGHT, (4, 5))
    assert_close(conv(pair, adj_t), conv(pair, ACROSS, WEIGHT))


@pytest.mark.parametrize("layer_class", [nn.EdgeOrderConv, nn.ShortcutAttentionConv])
def test_a_pair_of_widths_equals_zero_padding(layer_class):
    narrow, wide = layer_class((D, 2), 3), layer_class(D, 3)
    state = wide.state_dict()
    for_targets = "lin_self.weight" if layer_class is nn.EdgeOrderConv else "lin_query.weight"
    narrow.load_state_dict(state | {for_targets: state[for_targets][:, :2]})
    source, target = torch.randn(5, D), torch.randn(4, 2)
    padded = torch.cat([target, torch.zeros(4, D - 2)], dim=1)
    assert_close(narrow((source, target), ACROSS), on_joined_graph(wide, source, padded))


@pytest.mark.parametrize(
    ("name", "options"),
    [(name, {}) for name in ["star", "self", "hyper", *ITEM]] + [(n, FLIPPED) for n in ONE_WAY],
)
def test_pairs_against_the_maths_are_refused(name, options):
    with pytest.raises(ValueError, match=r"pair \(x_source, x_target\)"):
        Model(name, **options)((torch.randn(5, D), torch.randn(4, D)), ACROSS)


@pytest.mark.parametrize(("name", "options"), BIPARTITE)
def test_a_pair_needs_both_node_types_in_full(name, options):
    model = Model(name, **options)
    with pytest.raises(ValueError, match="both node types"):
        model((torch.randn(5, D), None), ACROSS)
    with pytest.raises((IndexError, RuntimeError), match=r"ind(ex|ices)"):
        model((torch.randn(4, D), torch.randn(4, D)), ACROSS)


@pytest.mark.parametrize(("name", "options"), BIPARTITE)
@pytest.mark.parametrize("wrapper", ["to_hetero", "HeteroConv"])
def test_items_and_categories(name, options, wrapper):
    follows, belongs = ("item", "to", "item"), ("item", "of", "category")
    x = {"item": torch.randn(5, D), "category": torch.randn(4, D)}
    edges = {follows: EDGES, belongs: ACROSS}
    given = x, edges, dict.fromkeys(edges, WEIGHT), dict.fromkeys(edges, TYPE)
    reference = Model(name, **options)
    if wrapper == "to_hetero":
        model = to_hetero(Model(name, **options), (list(x), list(edges)))
        for conv in model.conv.values():
            conv.load_state_dict(reference.conv.state_dict())
        found = model(*given)
    else:
        model = HeteroConv({key: make(name, **options) for key in edges})
        found = model(*arguments(name, *given))
    assert_close(found["item"], reference(x["item"], EDGES))
    assert_close(found["category"], on_joined_graph(reference, *x.values()))


def masked(model, mask, *inputs):
    set_masks(model, mask, inputs[1], apply_sigmoid=False)
    out = model(*inputs)
    clear_masks(model)
    return out


@pytest.mark.parametrize("name", ["gated", "star", *ONE_WAY, *ITEM])
@pytest.mark.parametrize("options", [{}, FLIPPED])
def test_a_zero_in_the_mask_zeroes_the_message_of_its_edge(name, options):
    x, model = torch.randn(6, D), Model(name, **options)
    before = model(x, EDGES)  # Fills the cache, if there is one.
    for edge, ends in enumerate(EDGES.T):
        reference, seen = Model(name, **options), []
        conv = reference.conv.conv if name == "star" else reference.conv
        conv.cached = False

        def zero_message(_, args, messages, ends=ends, seen=seen):
            # By its two ends, wherever the layer has put it. Added self-loops come later.
            is_edge = (seen[-1].sort(0).values == ends.sort().values[:, None]).all(0)
            return messages.index_fill(0, is_edge.nonzero()[0], 0)

        conv.register_propagate_forward_pre_hook(lambda _, args, seen=seen: seen.append(args[0]))
        conv.register_message_forward_hook(zero_message)
        found = masked(model, (torch.arange(6) != edge).float(), x, EDGES)
        assert_close(found, reference(x, EDGES))
        assert not torch.allclose(found, before)
    assert torch.equal(model(x, EDGES), before)


@pytest.mark.parametrize("cached", [False, True])
def test_a_hypergraph_mask_scales_each_incidence_both_ways(cached):
    conv, x, mask = nn.SessionHypergraphConv(cached), torch.randn(5, D), torch.rand(6)
    before = conv(x, ACROSS)
    whole, scaled = (torch.sparse_coo_tensor(ACROSS, v).to_dense() for v in (torch.ones(6), mask))
    expected = (scaled / whole.sum(1, keepdim=True).clamp(min=1)) @ (scaled / whole.sum(0)).T @ x
    assert_close(masked(conv, mask, x, ACROSS), expected)
    assert torch.equal(conv(x, ACROSS), before)


@pytest.mark.parametrize(("name", "options"), BIPARTITE)
def test_a_mask_on_a_pair_equals_that_on_the_joined_graph(name, options):
    model, mask = Model(name, **options), torch.rand(6)
    pair = torch.randn(5, D), torch.randn(4, D)
    expected = on_joined_graph(lambda *inputs: masked(model, mask, *inputs), *pair)
    assert_close(masked(model, mask, pair, ACROSS), expected)


def test_self_attention_ignores_the_mask():
    model, x = Model("self"), torch.randn(2, D)  # Four pairs of nodes, and four edges.
    edge_index = torch.tensor([[0, 0, 1, 1], [0, 1, 0, 1]])
    assert_close(masked(model, torch.zeros(4), x, edge_index), model(x, edge_index))


def test_a_mask_is_refused_where_the_order_of_edges_is_lost():
    conv, x = make("item-column-cached"), torch.randn(6, D)
    graphs = conv.prepare(x, EDGES, None), torch.sparse_coo_tensor(EDGES.flip(0), WEIGHT, (6, 6))
    set_masks(conv, torch.ones(6), EDGES)
    for graph in graphs:
        with pytest.raises(ValueError, match="edge mask needs"):
            conv(x, graph)


@pytest.mark.parametrize("name", WITH_EDGES)
def test_gnn_explainer_finds_only_the_edges_that_reach_a_node(name):
    model, x = Model(name), torch.randn(6, D)
    edge_index = torch.tensor([[4, 0, 3, 1, 5, 2], [5, 1, 4, 0, 3, 1]])  # Two components.
    state = copy.deepcopy(model.state_dict())
    config = {"mode": "regression", "task_level": "node", "return_type": "raw"}
    explainer = Explainer(model, GNNExplainer(epochs=2), "model", config, edge_mask_type="object")
    if name == "star":  # Or one star would join the components.
        model.forward = lambda x, edges: model.conv(x, edges, torch.arange(6) // 3)[0]
    mask = explainer(x, edge_index, index=0).edge_mask
    assert mask[edge_index[0] < 3].any()
    assert not mask[edge_index[0] >= 3].any()
    assert_close(model.state_dict(), state)


PARENT_THEN_SUBCLASS = """
import torch
from torch_geometric.explain import Explainer, GNNExplainer
from sessgnn.nn import ItemGraphConv, SessionGraphConv

def explain(conv):
    config = dict(mode="regression", task_level="node", return_type="raw")
    explainer = Explainer(conv, GNNExplainer(epochs=2), "model", config, edge_mask_type="object")
    mask = explainer(torch.randn(3, 4), torch.tensor([[0, 1, 1], [1, 1, 2]]), index=1).edge_mask
    print(mask.gt(0).int().tolist())

torch.manual_seed(0)
try:
    ItemGraphConv(4, aggr="std")  # A refusal must not cost the class its fused path.
except ValueError:
    pass
for cached in (False, True):
    explain(ItemGraphConv(4, cached=cached))
    explain(SessionGraphConv(4, cached=cached))

class Late(SessionGraphConv):
    pass

explain(Late(4))
"""


def test_a_subclass_is_explained_after_its_parent():
    # In a new process, as PyG changes a class when its first instance is made.
    assert run_python("-c", PARENT_THEN_SUBCLASS).splitlines() == ["[0, 1, 1]"] * 5


@pytest.mark.parametrize("layer_class", [nn.ClickAttention, nn.StarReadout])
def test_the_star_defaults_to_the_mean_of_the_clicks(layer_class):
    layer, clicks, count = layer_class(D), torch.randn(6, D), torch.tensor([3, 1, 2])
    means = torch.stack([session.mean(0) for session in clicks.split(count.tolist())])
    assert_close(layer(clicks, count), layer(clicks, count, means))
