"""Times contenders in turns, so that a machine's changing load falls on all of them alike."""

from collections.abc import Callable, Mapping
from statistics import median
from time import perf_counter
from timeit import repeat

import torch

from sessgnn.compute import inner_products

Contender = Callable[[], float]
"""Does a few seconds of work, and returns its rate."""


def race(contenders: Mapping[str, Contender], rounds: int) -> dict[str, float]:
    """Each contender's median rate, after one round of warm-up."""
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    for round_number in range(rounds + 1):
        for name, contender in contenders.items():
            rates[name].append(contender())
        label = f"round {round_number}" if round_number else "warm-up"
        print(f"{label}: " + ", ".join(f"{rate[-1]:,.0f}" for rate in rates.values()), flush=True)
    return {name: median(rate[1:]) for name, rate in rates.items()}


def product_flops(dtype: torch.dtype) -> Contender:
    """Operations a second in a matrix product that fits the cache: the hardware's floor."""
    left, right = torch.randn(1024, 128).to(dtype), torch.randn(2048, 128).to(dtype)
    repeats = 200

    def run() -> float:
        started = perf_counter()
        for _ in range(repeats):
            inner_products(left, right)
        return 2 * left.numel() * right.size(0) * repeats / (perf_counter() - started) / 1e9

    return run


def milliseconds(work: Callable[[], object], rounds: int) -> float:
    """The median of three calls a round, after two to warm up."""
    return 1000 * median(repeat(work, number=1, repeat=2 + 3 * rounds)[2:])
