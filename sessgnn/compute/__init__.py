"""Numerical groundwork for work that spans the catalogue. Needs only torch and NumPy."""

from sessgnn.compute.buffers import BufferPool, gather_rows
from sessgnn.compute.devices import Accelerator, has_native_bf16, pick_device
from sessgnn.compute.encoding import Encoding, Similarity, normalize
from sessgnn.compute.products import catalogue_chunks, inner_products

__all__ = [
    "Accelerator",
    "BufferPool",
    "Encoding",
    "Similarity",
    "catalogue_chunks",
    "gather_rows",
    "has_native_bf16",
    "inner_products",
    "normalize",
    "pick_device",
]
