"""SGNN-HN, COTREC and DHCN at their published settings, beside the plain baseline, in turns."""

import torch

from benchmarks.contenders import Arena, load, precisions, ratios, recipe_of
from benchmarks.processes import isolated, without_page_faults
from benchmarks.results import Rows
from benchmarks.timing import product_flops, race


def measure(rounds: int) -> Rows:
    return [isolated(_race, model, rounds) for model in ("sgnn_hn", "cotrec", "dhcn")]


def _race(model: str, rounds: int) -> dict[str, object]:
    without_page_faults()
    arena = Arena(load("data=diginetica"))
    paper = ["data=diginetica", f"experiment={model}_paper", "trainer.max_steps=20"]
    contenders = {"plain": arena.plain_training(recipe_of(*paper), steps=5)}
    for name in precisions():
        contenders[name] = arena.our_training(recipe_of(*paper, f"precision={name}"))
    full = recipe_of("loss=softmax", "pretrain=none", "trainer.max_steps=12")
    if model == "sgnn_hn":
        contenders["softmax"] = arena.our_training(full)
        contenders["GFLOP/s"] = product_flops(torch.bfloat16 if full.uses_bf16 else torch.float32)
    rates = race(contenders, rounds)

    row = {
        "Experiment": f"`{model}_paper`",
        "Plain": rates["plain"],
        **ratios(rates, rates["plain"]),
    }
    if "softmax" in rates:
        floor = 1e9 * rates["GFLOP/s"] / (6 * arena.num_items * full.model["dim"])
        row["% of floor"] = 100 * rates["softmax"] / floor
    return row
