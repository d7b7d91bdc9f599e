from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.nn import Module
from torch_geometric.nn import MessagePassing

from sessgnn import nn
from sessgnn.nn.weighted_sum import WeightedSumConv


class CompiledLayers:
    """A model's layers under ``torch.compile``, but only while ``active``: validation and
    the saved model stay eager, as another precision would compile them all again."""

    def __init__(self, model: Module) -> None:
        self._forwards = {
            layer: torch.compile(layer.forward, dynamic=True) for layer in _outermost_layers(model)
        }

    @contextmanager
    def active(self) -> Iterator[None]:
        for layer, forward in self._forwards.items():
            layer.forward = forward
        try:
            yield
        finally:
            for layer in self._forwards:
                del layer.forward


def _outermost_layers(module: Module) -> Iterator[Module]:
    for child in module.children():
        if type(child).__name__ not in nn.__all__ and not isinstance(child, MessagePassing):
            yield from _outermost_layers(child)
        elif not isinstance(child, WeightedSumConv):  # Its cached path is one kernel already.
            yield child
