"""Times sessgnn beside the plain baseline, on the CPU, in one run.

python -m benchmarks.speed sgnn_hn --output benchmarks/results/speed_sgnn_hn.json
"""

import argparse
from pathlib import Path

import torch

from benchmarks.contenders import Arena, recipe_of
from benchmarks.timing import machine, product_flops, race
from sessgnn.api import compose_config
from sessgnn.data import build_source
from sessgnn.files import write_json
from sessgnn.models import MODELS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("--data", default="diginetica", help="a choice of the config group 'data'")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--output", type=Path, help="also write the results here, as JSON")
    options = parser.parse_args()

    model, data = options.model, f"data={options.data}"
    arena = Arena(build_source(compose_config(data)["data"]).load())
    paper = [data, f"experiment={model}_paper", "trainer.max_steps=60"]
    training = {
        "published settings": recipe_of(*paper),
        "published settings, fp32": recipe_of(*paper, "precision=fp32"),
        "default recipe": recipe_of(data, f"model={model}", "trainer.max_steps=60"),
    }
    published = training["published settings"]
    contenders = {
        "plain training": arena.plain_training(published, steps=8),
        **{name: arena.our_training(recipe) for name, recipe in training.items()},
        "plain evaluation": arena.plain_evaluation(published, count=2000),
        "evaluation": arena.our_evaluation(published, count=15000),
        "bf16 GFLOP/s": product_flops(torch.bfloat16),
        "fp32 GFLOP/s": product_flops(torch.float32),
    }
    print(", ".join(contenders))
    rates = race(contenders, options.rounds)

    def row(name: str, baseline: str, products: int, dim: int, bf16: bool) -> dict[str, float]:
        flops = 1e9 * rates["bf16 GFLOP/s" if bf16 else "fp32 GFLOP/s"]
        floor = flops / (2 * products * arena.num_items * dim)
        return {
            "examples_per_second": round(rates[name]),
            "plain_examples_per_second": round(rates[baseline]),
            "times_plain": round(rates[name] / rates[baseline], 1),
            "share_of_floor": round(rates[name] / floor, 2),
        }

    rows = {
        name: row(name, "plain training", 3, recipe.model["dim"], recipe.uses_bf16)
        for name, recipe in training.items()
    }
    rows["evaluation"] = row("evaluation", "plain evaluation", 1, published.model["dim"], False)

    print(f"\n{'':<26}{'examples/s':>12}{'plain':>8}{'ratio':>8}{'of floor':>10}")
    for name, (ours, plain, ratio, share) in ((name, r.values()) for name, r in rows.items()):
        print(f"{name:<26}{ours:>12,}{plain:>8,}{ratio:>7}x{share:>10.0%}")
    if options.output:
        gflops = {name: round(rate) for name, rate in rates.items() if "GFLOP" in name}
        write_json(
            options.output, {"data": options.data, "machine": machine() | gflops, "results": rows}
        )


if __name__ == "__main__":
    main()
