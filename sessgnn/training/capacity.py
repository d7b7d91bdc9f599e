"""Refuses, before it starts, a job whose largest tensors alone would not fit in memory."""

import torch
from torch.nn.parameter import is_lazy

from sessgnn.errors import SessgnnError
from sessgnn.losses import Objective
from sessgnn.memory import memory_limit
from sessgnn.models import Model
from sessgnn.training.recipe import Recipe


def check_capacity(
    recipe: Recipe, model: Model, objective: Objective | None, num_items: int, batch_size: int
) -> None:
    network = model.trainable()
    if network is None or objective is None:
        return
    # Weights, Adam's two moments, and the copy kept of the best epoch.
    weights = 4 * sum(p.nbytes for p in network.parameters() if not is_lazy(p))
    scoring = 0
    if not objective.samples:
        rows, entry_bytes = batch_size // recipe.trainer.devices, 2 if recipe.uses_bf16 else 4
        scoring = objective.bytes_per_item(network, rows, entry_bytes) * num_items + weights // 4

    available = memory_of(recipe.device)
    if weights + scoring > available:
        cure = "loss=sampled_softmax would fit" if weights <= available else "Lower model.dim"
        raise SessgnnError(
            f"With {num_items:,} items, training needs at least {(weights + scoring) / 2**30:.1f} "
            f"GiB, and this {recipe.device.type} has {available / 2**30:.1f}. {cure}."
        )


def memory_of(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    return memory_limit()
