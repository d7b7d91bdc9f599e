"""How a model makes and calls a layer, whoever wrote it.

A layer's constructor gets the model's width under whichever of ``channels``, ``in_channels``,
``out_channels`` and ``dim`` it requires. Its ``forward`` gets the node vectors first, and then by
name whatever else it takes and the graph has, such as ``edge_index`` or ``batch``. It returns the
new node vectors, alone or with a vector for each session.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any
from weakref import WeakKeyDictionary

from torch import Tensor
from torch.nn import Module
from torch_geometric.data import Data

from sessgnn.errors import SessgnnError
from sessgnn.models.initialization import active_construction
from sessgnn.nn import GatedSessionConv, SelfAttentionConv, StarGraphConv
from sessgnn.parts import Factory, Names, Part

LAYERS = {"star": StarGraphConv, "ggnn": GatedSessionConv, "self_attention": SelfAttentionConv}

Layer = Annotated[Callable[..., Module], Names(LAYERS)]
"""The annotation of an argument that ``model/layer`` chooses. Pass it to :func:`make_layer`."""

_inputs: WeakKeyDictionary[Module, dict[str, bool]] = WeakKeyDictionary()


def make_layer(layer: Callable[..., Module], dim: int) -> Module:
    """A new layer of that width, from a config's choice, a class or a ``partial``. Unless it is
    one of ours, ``initialize`` leaves it as it initialised itself."""
    factory = layer if isinstance(layer, Factory) else Factory(Part(layer, "model.layer"), {})
    made = factory.offering(channels=dim, in_channels=dim, out_channels=dim, dim=dim)
    if not isinstance(made, Module):
        raise SessgnnError(f"'model.layer' must be a torch.nn.Module, and {made!r} is not.")
    if not is_ours(made) and (construction := active_construction()) is not None:
        construction.keep(made)
    return made


def apply_layers(layers: Iterable[Module], x: Tensor, graph: Data) -> tuple[Tensor, Tensor | None]:
    """The nodes of session graphs after each layer in turn, and the stars if a layer gave any.
    Layers may also ask for ``x_0``, the first input, and ``star``, the layer's before."""
    batch = graph.batch if "batch" in graph else graph.x.new_zeros(x.size(0))
    given, star = {"batch": batch, "star_index": batch, "x_0": x}, None
    for layer in layers:
        output = apply_layer(layer, x, graph, **given, star=star)
        given["vector_id"] = None  # It was true of the embeddings.
        x, star = output if isinstance(output, tuple) else (output, None)
    return x, star


def apply_layer(layer: Module, x: Tensor, graph: Data | Mapping[str, Any], **more: Any) -> Any:
    """``layer(x, ...)``, with what else it takes from ``more`` or from ``graph``."""
    arguments = {}
    for name, is_required in inputs_of(layer).items():
        if name in more or name in graph:
            arguments[name] = more[name] if name in more else graph[name]
        elif is_required:
            raise SessgnnError(
                f"{type(layer).__name__}.forward needs {name!r}, but this model has only "
                f"{', '.join(sorted({*graph.keys(), *more}))}. A transform= can add it."
            )
    output = layer(x, **arguments)
    nodes = output[0] if isinstance(output, tuple) else output
    if nodes.shape != x.shape:
        raise SessgnnError(
            f"{type(layer).__name__} turns nodes of shape {list(x.shape)} into "
            f"{list(nodes.shape)}, but model.layer must keep their shape. With several heads, try "
            "model.layer.concat=false."
        )
    return output


def inputs_of(layer: Module) -> dict[str, bool]:
    """What its ``forward`` takes after the node vectors, and whether each is required."""
    if layer not in _inputs:
        _, *others = inspect.signature(layer.forward).parameters.values()
        named = (p for p in others if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
        _inputs[layer] = {p.name: p.default is p.empty for p in named}
    return _inputs[layer]


def is_ours(layer: Module) -> bool:
    return type(layer).__module__.startswith("sessgnn.")
