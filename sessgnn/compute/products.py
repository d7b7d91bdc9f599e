import torch
from torch import Tensor

# MKL, torch's default for fp32, runs at half of oneDNN's speed on AMD processors.
_USE_ONEDNN = (
    torch.cpu.get_capabilities().get("avx2", False)
    and torch.backends.mkldnn.is_available()
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)
# Entries of one chunk: small enough for a CPU's cache, large enough to keep a GPU busy.
_CPU_CHUNK_ENTRIES = 1 << 21
_ACCELERATOR_CHUNK_ENTRIES = 1 << 26


def inner_products(left: Tensor, right: Tensor, out: Tensor | None = None) -> Tensor:
    """``left @ right.T`` through the fastest kernel at hand. Not differentiable."""
    if _USE_ONEDNN and left.is_cpu and left.dtype == torch.float32:
        product = torch.ops.mkldnn._linear_pointwise(left, right, None, "none", [], "")
        return product if out is None else out.copy_(product)
    return torch.mm(left, right.T, out=out)


def catalogue_chunks(num_items: int, entries_per_item: int, device: torch.device) -> list[slice]:
    """Cuts the catalogue into slices whose temporaries stay in cache."""
    entries = _CPU_CHUNK_ENTRIES if device.type == "cpu" else _ACCELERATOR_CHUNK_ENTRIES
    width = max(entries // entries_per_item // 64, 1) * 64
    return [slice(start, min(start + width, num_items)) for start in range(0, num_items, width)]
