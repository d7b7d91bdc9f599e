from abc import ABC, abstractmethod
from collections.abc import Callable

from torch.nn import Module
from torch_geometric.data import Data

from sessgnn.compute import Encoding


class SessionModel(Module, ABC):
    """A model that only encodes. Losses, ranking and saving are shared by all of them."""

    transform: Callable[[Data], Data]
    """Turns ``Data(clicks, length)`` into what ``forward`` takes."""

    @abstractmethod
    def forward(self, graph: Data) -> Encoding:
        """Encodes each session of a batch, independently of the others."""
