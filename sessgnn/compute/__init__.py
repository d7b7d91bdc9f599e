"""Numerical groundwork for work that spans the catalogue. Needs only torch and NumPy."""

from sessgnn.compute.buffers import BufferPool, gather_rows, junction
from sessgnn.compute.devices import Accelerator, has_native_bf16, pick_device
from sessgnn.compute.dropout import dropout
from sessgnn.compute.encoding import Bonus, Encoding, Views, add_bonus_
from sessgnn.compute.products import (
    catalogue_chunks,
    inner_products,
    product_dtype,
    top_columns,
    widen,
)
from sessgnn.compute.similarity import Similarity, normalize

__all__ = [
    "Accelerator",
    "Bonus",
    "BufferPool",
    "Encoding",
    "Similarity",
    "Views",
    "add_bonus_",
    "catalogue_chunks",
    "dropout",
    "gather_rows",
    "has_native_bf16",
    "inner_products",
    "junction",
    "normalize",
    "pick_device",
    "product_dtype",
    "top_columns",
    "widen",
]
