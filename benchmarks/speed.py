"""SGNN-HN, COTREC and DHCN beside the plain baseline, in turns."""

import torch

from benchmarks.contenders import Arena, load, recipe_of
from benchmarks.processes import isolated
from benchmarks.results import Rows
from benchmarks.timing import product_flops, race


def measure(rounds: int) -> Rows:
    # Each in its own process: the plain version is far faster on a heap that others have grown.
    return [
        row
        for data in ("diginetica", "tmall")
        for model in ("sgnn_hn", "cotrec", "dhcn")
        for row in isolated(_race, model, data, rounds)
    ]


def _race(model: str, data: str, rounds: int) -> Rows:
    arena = Arena(load(f"data={data}"))
    paper = [f"data={data}", f"experiment={model}_paper", "trainer.max_steps=40"]
    published = recipe_of(*paper)
    training = {
        "Published settings": published,
        "Default recipe": recipe_of(f"data={data}", f"model={model}", "trainer.max_steps=40"),
    }
    contenders = {"plain": arena.plain_training(published, steps=4)}
    if model == "sgnn_hn":
        training["Published, fp32"] = recipe_of(*paper, "precision=fp32")
        contenders["plain evaluation"] = arena.plain_evaluation(published, count=1500)
        contenders["Evaluation"] = arena.our_evaluation(published, count=10000)
        is_bf16 = training["Default recipe"].uses_bf16
        contenders["GFLOP/s"] = product_flops(torch.bfloat16 if is_bf16 else torch.float32)
    contenders |= {name: arena.our_training(recipe) for name, recipe in training.items()}
    rates = race(contenders, rounds)

    rows = []
    for name in [*training, *["Evaluation"] * ("Evaluation" in rates)]:
        plain = rates["plain evaluation" if name == "Evaluation" else "plain"]
        row = {"Data": data, "Model": model, "Run": name, "Examples/s": rates[name], "Plain": plain}
        rows.append(row | {"Ratio": rates[name] / plain})
        if name == "Default recipe" and "GFLOP/s" in rates:
            floor = 1e9 * rates["GFLOP/s"] / (6 * arena.num_items * training[name].model["dim"])
            rows[-1]["% of floor"] = 100 * rates[name] / floor
    return rows
