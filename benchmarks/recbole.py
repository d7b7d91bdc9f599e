"""Six models beside RecBole 1.2.1 on Diginetica: width 100, batch 1,024, 20 clicks, full softmax.

RecBole needs an environment of its own, whose Python is named by RECBOLE_PYTHON.
"""

import os
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from benchmarks.contenders import Arena, load, recipe_of
from benchmarks.results import Rows
from benchmarks.timing import Contender, race
from sessgnn.data import SessionLoader
from sessgnn.transforms import ToClickSequence

_NAMES = ("SRGNN", "GCSAN", "NARM", "STAMP", "GRU4Rec", "SASRec")
_BATCHES = 2


def measure(rounds: int) -> Rows:
    arena, rows = Arena(load("data=diginetica")), []
    worker = [os.environ["RECBOLE_PYTHON"], "-P", Path(__file__).with_name("recbole_worker.py")]
    with TemporaryDirectory() as scratch:
        _write_batches(arena, Path(scratch, "batches.npz"))
        pipe = subprocess.PIPE
        with subprocess.Popen(worker, stdin=pipe, stdout=pipe, text=True, cwd=scratch) as process:  # type: ignore[arg-type]
            for name in _NAMES:
                ours = [f"model={name.lower()}", "batch_size=1024", "trainer.max_steps=20"]
                contenders: dict[str, Contender] = {
                    "RecBole": partial(_ask, process, name),
                    "Examples/s": arena.our_training(recipe_of(*ours)),
                    "In fp32": arena.our_training(recipe_of(*ours, "precision=fp32")),
                }
                rates = race(contenders, rounds)
                auto, fp32 = (rates[key] / rates["RecBole"] for key in ("Examples/s", "In fp32"))
                rows.append({"Model": name, **rates, "Ratio": auto, "Ratio in fp32": fp32})
    return rows


def _write_batches(arena: Arena, path: Path) -> None:
    """Padded ahead of time, so RecBole is not charged for building batches, as we are."""
    loader = iter(SessionLoader(arena.train, 1024 * _BATCHES, ToClickSequence(20), 0.2))
    batch = next(loader)
    clicks = pad_sequence([*(batch.x + 1).split(batch.click_count.tolist()), torch.ones(20)], True)
    np.savez(
        path,
        num_items=arena.num_items + 1,
        item_id_list=clicks[:-1].view(_BATCHES, 1024, 20).numpy(),
        item_length=batch.click_count.view(_BATCHES, -1).numpy(),
        item_id=(batch.y + 1).view(_BATCHES, -1).numpy(),
    )


def _ask(process: subprocess.Popen[str], name: str) -> float:
    assert process.stdin is not None and process.stdout is not None
    print(name, file=process.stdin, flush=True)
    return float(process.stdout.readline())
