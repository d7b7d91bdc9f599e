"""What all convolutions share: PyG's options, and pairs of node types."""

from typing import Any, ClassVar

from torch import Tensor
from torch_geometric.nn import MessagePassing, MultiAggregation
from torch_geometric.typing import PairTensor


class BaseConv(MessagePassing):
    """A ``MessagePassing`` layer that refuses the options that would give a wrong result."""

    # Whether each channel of a message depends on that channel alone.
    _CHANNELWISE: ClassVar[bool] = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # PyG swaps a class's propagate for a generated one that ignores edge masks. A subclass
        # would inherit that, and take it for the original that PyG returns to when explaining.
        if "propagate" not in vars(cls):
            cls.propagate = getattr(cls, "_orig_propagate", cls.propagate)

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if self.node_dim not in (0, -2):
            raise self._refusal("node_dim", self.node_dim, "its nodes are the rows of a matrix")
        if self.decomposed_layers != 1 and not self._CHANNELWISE:
            raise self._refusal(
                "decomposed_layers", self.decomposed_layers, "it reads all channels together"
            )
        if self.aggr is None and type(self).aggregate is MessagePassing.aggregate:
            raise self._refusal("aggr", None, "it has no aggregation of its own")
        if isinstance(self.aggr_module, MultiAggregation) and self.aggr_module.mode == "cat":
            raise self._refusal(
                "aggr", self.aggr, "concatenating changes the width; set a mode in aggr_kwargs"
            )

    def _refusal(self, option: str, value: object, reason: str) -> ValueError:
        return ValueError(f"{type(self).__name__} cannot take {option}={value!r}: {reason}")

    def _flipped(self) -> bool:
        return self.flow == "target_to_source"

    def _oriented(self, edge_index: Tensor) -> Tensor:
        """Turns rows of senders and receivers into the order of ``flow``, or back."""
        return edge_index.flip(0) if self._flipped() else edge_index

    def _size(self, num_senders: int, num_receivers: int) -> tuple[int, int]:
        """The ``size`` for ``propagate``, which follows the rows of ``edge_index``."""
        return (num_receivers, num_senders) if self._flipped() else (num_senders, num_receivers)

    def _receivers(self, edge_index: Tensor) -> Tensor:
        return edge_index[0 if self._flipped() else 1]

    def _pair(self, x: Tensor | PairTensor) -> PairTensor:
        """The senders and the receivers, for a layer whose messages follow ``flow``."""
        if not isinstance(x, Tensor) and self._flipped():
            raise ValueError(
                "with flow='target_to_source' the targets of a pair (x_source, x_target) receive "
                "nothing: keep the default flow, swap the pair and flip the edges"
            )
        return as_pair(x)


def as_pair(x: Tensor | PairTensor) -> PairTensor:
    """The vectors of the sources and of the targets."""
    if isinstance(x, Tensor):
        return x, x
    if len(x) != 2 or x[0] is None or x[1] is None:
        raise ValueError("a pair (x_source, x_target) needs the vectors of both node types")
    return x[0], x[1]


def widths(in_channels: int | tuple[int, int]) -> tuple[int, int]:
    """The widths of the sources and of the targets."""
    return in_channels if isinstance(in_channels, tuple | list) else (in_channels, in_channels)


def refuse_pair(x: Tensor, reason: str) -> None:
    if not isinstance(x, Tensor):
        raise ValueError(f"x must be one tensor, not a pair (x_source, x_target): {reason}")
