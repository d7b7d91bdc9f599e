"""Refuses, before it starts, a job whose largest tensors alone would not fit in memory."""

from pathlib import Path

import psutil
import torch

from sessgnn.errors import SessgnnError
from sessgnn.losses import BinaryLoss, DivergenceLoss, Objective, SampledSoftmaxLoss
from sessgnn.models import build_model, network_of
from sessgnn.training.recipe import Recipe

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_capacity(recipe: Recipe, objective: Objective, num_items: int, batch_size: int) -> None:
    with torch.device("meta"):
        network = network_of(build_model(recipe.model, num_items))
    if network is None:
        return
    if isinstance(objective.main, SampledSoftmaxLoss) and not network.takes_samples:
        raise SessgnnError(
            f"{num_items:,} items is above loss.sample_above, but {recipe.model['name']} cannot "
            "score a sample of them. Use loss=softmax."
        )
    # Weights, Adam's two moments, and the copy kept of each epoch.
    weights = 4 * sum(parameter.nbytes for parameter in network.parameters())
    scoring = 0
    if not isinstance(objective.main, SampledSoftmaxLoss):
        rows, entry = batch_size // recipe.trainer.devices, 2 if recipe.uses_bf16 else 4
        per_item = 8 * rows if isinstance(objective.main, BinaryLoss) else entry * rows
        per_item *= not network.has_interaction
        if any(isinstance(loss, DivergenceLoss) for loss in objective.auxiliary.values()):
            per_item += 6 * entry * min(objective.sessions or rows, rows)
        scoring = per_item * num_items + weights // 4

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
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    total = psutil.virtual_memory().total
    return min(total, int(limit)) if limit.isdigit() else total
