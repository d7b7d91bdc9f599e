"""Numerical groundwork for work that spans the catalogue. Needs only torch, NumPy and PyG."""

from sessgnn.compute.buffers import BufferPool, junction, split_table
from sessgnn.compute.devices import Accelerator, has_native_bf16, pick_device
from sessgnn.compute.dropout import dropout
from sessgnn.compute.encoding import Bonus, Encoding, candidate_index
from sessgnn.compute.intents import Intents, Slots
from sessgnn.compute.products import (
    SKIPPED,
    catalogue_chunks,
    compiles_each_shape,
    inner_products,
    product_dtype,
    top_columns,
    usual_size,
    widen,
)
from sessgnn.compute.similarity import Similarity, normalize

__all__ = [
    "SKIPPED",
    "Accelerator",
    "Bonus",
    "BufferPool",
    "Encoding",
    "Intents",
    "Similarity",
    "Slots",
    "candidate_index",
    "catalogue_chunks",
    "compiles_each_shape",
    "dropout",
    "has_native_bf16",
    "inner_products",
    "junction",
    "normalize",
    "pick_device",
    "product_dtype",
    "split_table",
    "top_columns",
    "usual_size",
    "widen",
]
