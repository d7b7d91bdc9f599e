"""Layers: tensors in, tensors out. Needs only torch and PyG."""

from sessgnn.nn.gated_session_conv import GatedSessionConv
from sessgnn.nn.highway import Highway
from sessgnn.nn.item_graph_conv import ItemGraphConv
from sessgnn.nn.self_attention_conv import SelfAttentionConv
from sessgnn.nn.session_graph_conv import SessionGraphConv
from sessgnn.nn.session_hypergraph_conv import SessionHypergraphConv
from sessgnn.nn.soft_attention_readout import SoftAttentionReadout
from sessgnn.nn.star_graph_conv import StarGraphConv
from sessgnn.nn.star_readout import StarReadout

__all__ = [
    "GatedSessionConv",
    "Highway",
    "ItemGraphConv",
    "SelfAttentionConv",
    "SessionGraphConv",
    "SessionHypergraphConv",
    "SoftAttentionReadout",
    "StarGraphConv",
    "StarReadout",
]
