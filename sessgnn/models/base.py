from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Annotated

from pydantic import Field
from torch.nn import LayerNorm, Module, init
from torch_geometric.data import Data

from sessgnn.compute import Encoding

Width = Annotated[int, Field(ge=2, le=8192)]
Depth = Annotated[int, Field(ge=1, le=100)]
Length = Annotated[int, Field(ge=1, le=10_000)]
Scale = Annotated[float, Field(gt=0)]
Rate = Annotated[float, Field(ge=0, lt=1)]


class Model(Module):
    """Anything that can be fitted, saved and ranked with. Its state is its ``state_dict``."""

    def observe(self, sessions: Data) -> None:
        """Called once before training, with the training sessions as ``Data(clicks, length)``."""


class SessionModel(Model, ABC):
    """A neural model that only encodes. Losses, ranking and saving are shared by all of them."""

    transform: Callable[[Data], Data]
    """Turns ``Data(clicks, length)`` into what ``forward`` takes."""

    dim: int
    """The width of its encodings' vectors."""

    has_views: bool = False
    """Whether its encodings have the ``views`` that auxiliary losses need."""

    has_interaction: bool = False
    """Whether its encodings have an ``interaction``."""

    takes_samples: bool = False
    """Whether, given a graph with the ascending ids ``catalogue``, it encodes only those items."""

    @abstractmethod
    def forward(self, graph: Data) -> Encoding:
        """Encodes each session of a batch, independently of the others."""

    def initialize(self, dim: int) -> None:
        """Draws weights from ±1/√dim, as the field's reference implementations do."""
        for module in self.modules():
            if not isinstance(module, LayerNorm):
                for parameter in module.parameters(recurse=False):
                    init.uniform_(parameter, -(dim**-0.5), dim**-0.5)
