"""A model's whole state as plain dense tensors, and back."""

from collections.abc import Mapping
from contextlib import suppress

import torch
from torch import Tensor
from torch.nn import Module

from sessgnn.errors import SessgnnError

Tensors = dict[str, Tensor]

_LAYOUTS = {"coo": torch.sparse_coo, "csr": torch.sparse_csr, "csc": torch.sparse_csc}
_SPARSE = "#"


def persist_buffers(model: Module) -> None:
    """Puts every buffer in the ``state_dict``: nothing would fill it again after loading."""
    for module in model.modules():
        for name, buffer in list(module.named_buffers(recurse=False, remove_duplicate=False)):
            module.register_buffer(name, buffer, persistent=True)


def state_of(model: Module) -> Tensors:
    """A copy on the CPU of its parameters and all its buffers."""
    persist_buffers(model)
    state = model.state_dict()
    for name, value in state.items():
        if not isinstance(value, Tensor):
            raise SessgnnError(f"{name} is no tensor, so it cannot be saved. Make it a buffer.")
    return {name: value.to("cpu", copy=True) for name, value in state.items()}


def restore(model: Module, state: Mapping[str, Tensor], assign: bool = False) -> None:
    adopt_buffers(model, state)
    model.load_state_dict(state, assign=assign)


def adopt_buffers(model: Module, state: Mapping[str, Tensor]) -> None:
    """Before loading: a buffer takes the saved shape, and is made if ``observe`` made it."""
    expected = model.state_dict()
    for key, value in state.items():
        path, _, name = key.rpartition(".")
        with suppress(AttributeError):  # No such module, which the strict load then reports.
            owner = model.get_submodule(path)
            is_buffer = name in dict(owner.named_buffers(recurse=False, remove_duplicate=False))
            if is_buffer or (key not in expected and getattr(owner, name, None) is None):
                with suppress(AttributeError):
                    delattr(owner, name)
                owner.register_buffer(name, value)


def to_dense_parts(tensors: Mapping[str, Tensor]) -> Tensors:
    """For safetensors, which takes no sparse tensor, no subclass, and no strides."""
    parts = {}
    for key, tensor in tensors.items():
        if tensor.layout == torch.strided:
            parts[key] = getattr(tensor, "as_tensor", tensor.detach)().contiguous()
            continue
        (layout,) = (name for name, kind in _LAYOUTS.items() if kind == tensor.layout)
        entries = tensor.to_sparse_coo().coalesce()
        parts[f"{key}{_SPARSE}indices"] = entries.indices().contiguous()
        parts[f"{key}{_SPARSE}values"] = entries.values().contiguous()
        parts[f"{key}{_SPARSE}{layout}"] = torch.tensor(tensor.shape)
    return parts


def from_dense_parts(parts: Mapping[str, Tensor]) -> Tensors:
    tensors = {}
    for name, part in parts.items():
        key, is_sparse, layout = name.rpartition(_SPARSE)
        if not is_sparse:
            tensors[name] = part
        elif layout in _LAYOUTS:
            indices, values = (parts[f"{key}{_SPARSE}{which}"] for which in ("indices", "values"))
            entries = torch.sparse_coo_tensor(indices, values, part.tolist(), check_invariants=True)
            tensors[key] = entries.coalesce().to_sparse(layout=_LAYOUTS[layout])
    return tensors
