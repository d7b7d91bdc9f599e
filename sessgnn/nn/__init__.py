"""Layers: tensors in, tensors out. Needs only torch and PyG."""

from sessgnn.nn.gated_session_conv import GatedSessionConv
from sessgnn.nn.highway import Highway
from sessgnn.nn.self_attention_conv import SelfAttentionConv
from sessgnn.nn.star_graph_conv import StarGraphConv
from sessgnn.nn.star_readout import StarReadout

__all__ = ["GatedSessionConv", "Highway", "SelfAttentionConv", "StarGraphConv", "StarReadout"]
