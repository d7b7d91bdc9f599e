import os
import socket
import subprocess
import sys

import pytest
import torch
from torch.testing import assert_close

from sessgnn.cli import main
from sessgnn.data import Examples, SessionLoader
from sessgnn.data.synthetic import Synthetic
from sessgnn.evaluation import rank_examples, scorer_for
from sessgnn.training import fit
from sessgnn.training.checkpoint import Checkpoint
from tests.helpers import TINY, outcome, read, recipe_of

LOG = Synthetic("toy", num_items=600, num_sessions=300, seed=0).load()


@pytest.mark.parametrize("count", [10, 11, 13])
def test_processes_get_disjoint_examples(count):
    examples = Examples.from_sessions(torch.arange(count + 1), torch.tensor([count + 1]))
    parts = [list(SessionLoader(examples, 5, None, 1.0, 0, (rank, 3))) for rank in range(3)]
    targets = [y for part in parts for batch in part for y in batch.y[: batch.counts[0]].tolist()]
    assert sorted(targets) == list(range(1, count + 1))
    assert len({len(part) for part in parts}) == 1


@pytest.mark.parametrize("options", ["", "loss=sampled_softmax loss.negatives=50 head=repeat"])
def test_a_steps_gradient_equals_the_single_processes(options, tmp_path):
    exact = ["precision=fp32", "model.dropout=0", "optimizer.weight_decay=0", "batch_size=33"]
    environment, moments = dict(os.environ), []
    for devices in (1, 2):
        recipe = recipe_of(
            *exact, *options.split(), "trainer.max_steps=1", f"trainer.devices={devices}"
        )
        fitted = fit(recipe, LOG, tmp_path / str(devices))
        state = Checkpoint.load(tmp_path / str(devices), LOG.fingerprint).optimizer
        # After one step, Adam's first moment is a tenth of the gradient.
        moments.append({key: 10 * state[key] for key in state if key.endswith("exp_avg")})
    assert moments[0]["0.exp_avg"].abs().max() > 0.01
    assert_close(*moments, atol=1e-5, rtol=1e-4)

    assert fitted.history[0].examples == 33
    valid = LOG.hold_out(0.1).examples("valid", fitted.item_ids)
    assert_close(
        fitted.valid_ranks, rank_examples(scorer_for(fitted.model), valid, fitted.popularity)
    )
    assert dict(os.environ) == environment


def test_cotrec_learns_on_two_processes_started_by_us_or_by_torchrun(tmp_path):
    options = [*TINY, "model=cotrec", "trainer.devices=2", "optimizer.lr=0.02", "precision=fp32"]
    main(["train", *options, f"hydra.run.dir={tmp_path / 'own'}"])
    metrics = read(tmp_path / "own/metrics.json")
    assert metrics["history"][1]["train"]["loss"] < metrics["history"][0]["train"]["loss"]
    assert metrics["test"]["hr@5"] > 2 * 5 / 40

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = ["torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command = [f"--master-port={port}", "-m", "sessgnn", "train", *options, "hydra.run.dir=given"]
    result = subprocess.run(
        [sys.executable, "-m", *launch, *command], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.stdout.count("Saved in") == 1, result.stderr
    assert outcome(tmp_path / "given") == outcome(tmp_path / "own")
