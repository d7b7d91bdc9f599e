"""Each layer against a loop over nodes, or against torch's own."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from sessgnn import nn

counts = st.lists(st.integers(1, 6), min_size=1, max_size=5).map(torch.tensor)
graphs = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), max_size=12).map(
    lambda edges: torch.tensor(edges, dtype=torch.long).view(-1, 2).T
)


def vectors(rows, width=4):
    return torch.randn(int(rows), width, dtype=torch.float64, requires_grad=True)


def torch_gru(layer):
    gru = torch.nn.GRU(layer.in_channels, layer.channels).double()
    gru.weight_ih_l0, gru.bias_ih_l0 = layer.lin_input.weight, layer.lin_input.bias
    gru.weight_hh_l0, gru.bias_hh_l0 = layer.lin_state.weight, layer.lin_state.bias
    return gru


def assert_same_with_gradients(ours, reference, *inputs):
    assert_close(ours, reference)
    slope = torch.randn_like(ours)
    both = (
        torch.autograd.grad(y, inputs, slope, materialize_grads=True) for y in (ours, reference)
    )
    assert_close(*both)


@given(count=counts)
def test_sequence_gru(count):
    layer, x = nn.SequenceGRU(4, 3).double(), vectors(count.sum())
    reference = torch.cat([torch_gru(layer)(part)[0] for part in x.split(count.tolist())])
    assert_same_with_gradients(layer(x, count), reference, x, *layer.parameters())


@given(edges=graphs)
def test_edge_order_conv(edges):
    layer, x = nn.EdgeOrderConv(4, 3).double(), vectors(5)
    sources = [edges[0, edges[1] == node] for node in range(5)]
    read = [torch_gru(layer.gru)(x[s])[0][-1] if len(s) else x.new_zeros(4) for s in sources]
    reference = layer.lin_self(x) + layer.lin_read(torch.stack(read))
    assert_same_with_gradients(layer(x, edges), reference, x, *layer.parameters())


def attended(edges, logit, value):
    """Each node's softmax-weighted sum over its incoming edges, one node at a time."""
    incoming = [(edges[1] == node).nonzero().squeeze(1) for node in range(5)]
    return torch.stack(
        [logit(i, e).softmax(0) @ value[edges[0, e]] for i, e in enumerate(incoming)]
    )


@given(edges=graphs)
def test_shortcut_attention_conv(edges):
    layer, x = nn.ShortcutAttentionConv(4, 3).double(), vectors(5)

    def logit(node, e):
        fit = layer.lin_query(x[node]) + layer.lin_key(x[edges[0, e]])
        return layer.lin_weight(fit.sigmoid()).squeeze(1)

    assert_close(layer(x, edges), attended(edges, logit, layer.lin_value(x)))


@given(edges=graphs)
def test_relation_attention_conv(edges):
    layer, x = nn.RelationAttentionConv(4).double(), vectors(5)
    kind = torch.randint(4, (edges.size(1),))

    def logit(node, e):
        return F.leaky_relu((x[edges[0, e]] * layer.relation[kind[e]]) @ x[node], 0.2)

    assert_close(layer(x, edges, kind), attended(edges, logit, x))


@given(edges=graphs)
def test_context_attention_conv(edges):
    layer, x, context, others = nn.ContextAttentionConv(4).double(), *map(vectors, (5, 5, 7))
    weight = torch.rand(edges.size(1), dtype=torch.float64)
    first = torch.cat([layer.lin_fit.weight, layer.by_weight.unsqueeze(1)], dim=1)

    def logit(node, e):
        joined = torch.cat([context[node] * others[edges[0, e]], weight[e].unsqueeze(1)], dim=1)
        return layer.lin_logit(F.leaky_relu(joined @ first.T, 0.2)).squeeze(1)

    reference = layer.lin_out(torch.cat([x, attended(edges, logit, others)], dim=1)).relu()
    assert_close(layer(x, edges, weight, context, others), reference)


@given(count=counts)
def test_target_attention(count):
    layer, clicks, items = nn.TargetAttention(4).double(), vectors(count.sum()), vectors(6)
    reads = [(items @ layer.lin(u).T).softmax(1) @ u for u in clicks.split(count.tolist())]
    reference = (torch.stack(reads) * items).sum(2)
    assert_same_with_gradients(layer(clicks, count, items), reference, clicks, items)


@given(count=counts)
@pytest.mark.parametrize("normalize", [False, True])
def test_click_attention(count, normalize):
    layer, clicks = nn.ClickAttention(4, False, normalize).double(), vectors(count.sum())
    for ours, u in zip(layer(clicks, count), clicks.split(count.tolist()), strict=True):
        weight = layer.lin_weight((layer.lin_click(u) + layer.lin_last(u[-1])).sigmoid())[:, 0]
        assert_close(ours, (weight.softmax(0) if normalize else weight) @ u)


@given(count=counts)
def test_causal_attention_equals_the_last_node_of_each_prefix(count):
    layer, x = nn.SelfAttentionConv(4, heads=2, causal=True).double(), vectors(count.sum())
    plain = nn.SelfAttentionConv(4, heads=2).double()
    plain.load_state_dict(layer.state_dict())
    batch = torch.repeat_interleave(count)
    lasts = [plain(u[: end + 1])[-1] for u in x.split(count.tolist()) for end in range(len(u))]
    assert_close(layer(x, batch), torch.stack(lasts))
    twice = layer(layer(x, batch), batch)[count.cumsum(0) - 1]
    assert_close(nn.SelfAttentionConv.last_through([layer, layer], x, count), twice)
