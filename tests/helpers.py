import hashlib
import pickle
import subprocess
import sys
from pathlib import Path

import torch
from hypothesis import strategies as st
from torch_geometric.data import Data

from sessgnn.api import compose_config
from sessgnn.training import Recipe

REPOSITORY = Path(__file__).parent.parent
TINY_DATA = ["data.num_items=40", "data.num_sessions=300"]
TINY_RECIPE = ["model.dim=16", "batch_size=64", "trainer.max_epochs=2", "trainer.accelerator=cpu"]
TINY = TINY_DATA + TINY_RECIPE


def session_lists(num_items=12, max_length=9):
    session = st.lists(st.integers(0, num_items - 1), min_size=1, max_size=max_length)
    return st.lists(session, min_size=1, max_size=6)


def as_data(sessions):
    return Data(
        clicks=torch.tensor([item for session in sessions for item in session]),
        length=torch.tensor([len(session) for session in sessions]),
    )


def observing(model, num_items):
    """Shows the model seeded training sessions, and returns them."""
    generator = torch.Generator().manual_seed(0)
    clicks = torch.randint(num_items, (num_items, 5), generator=generator)
    sessions = [row[: 2 + place % 4] for place, row in enumerate(clicks.tolist())]
    sessions += [[item, (item + 1) % num_items] for item in range(num_items)]
    model.observe(as_data(sessions))
    return sessions


def recipe_of(*overrides):
    config = compose_config(*TINY_RECIPE, "trainer.progress=false", *overrides)
    del config["data"]
    return Recipe.from_config(config)


def run_python(*arguments, python=sys.executable, **options):
    result = subprocess.run(
        [python, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def write_benchmark(folder, train, test, min_prefix=1):
    """Writes sessions as the papers' two pickles, and returns their checksums as data options."""
    cuts = [(s[:cut], s[cut]) for s in test for cut in range(len(s) - 1, min_prefix - 1, -1)]
    files = {
        "train_sha256": ("all_train_seq.txt", train),
        "test_sha256": ("test.txt", ([prefix for prefix, _ in cuts], [item for _, item in cuts])),
    }
    folder.mkdir(parents=True)
    for name, content in files.values():
        (folder / name).write_bytes(pickle.dumps(content))
    return {
        key: hashlib.sha256((folder / name).read_bytes()).hexdigest()
        for key, (name, _) in files.items()
    }
