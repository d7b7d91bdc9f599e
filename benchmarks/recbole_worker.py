"""Runs in RecBole's environment. For each model name on stdin, prints its examples a second."""

import sys
from functools import lru_cache
from time import perf_counter
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from recbole.config import Config
from recbole.utils import get_model

_DATA = np.load("batches.npz")
_FIELDS = ("item_id_list", "item_length", "item_id")
# As ours. Dropout inside attention is off, which we do not have and would cost RecBole time.
_SETTINGS = {
    "embedding_size": 100,
    "hidden_size": 100,
    "inner_size": 400,
    "n_heads": 1,
    "hidden_dropout_prob": 0.0,
    "attn_dropout_prob": 0.0,
    "MAX_ITEM_LIST_LENGTH": 20,
    "loss_type": "CE",
    "train_neg_sample_args": None,
    "use_gpu": False,
}


@lru_cache(maxsize=1)
def _trainable(name: str) -> tuple[Any, torch.optim.Optimizer]:
    settings = {**_SETTINGS, "n_layers": 2 if name == "SASRec" else 1}
    config = Config(model=name, dataset="batches", config_dict=settings)
    model = get_model(name)(config, SimpleNamespace(num=lambda _: int(_DATA["num_items"])))
    return model, torch.optim.Adam(model.parameters())


def _rate(name: str) -> float:
    model, optimizer = _trainable(name)
    batches = list(zip(*(torch.from_numpy(_DATA[field]) for field in _FIELDS), strict=True))
    started = perf_counter()
    for batch in batches:
        optimizer.zero_grad()
        model.calculate_loss(dict(zip(_FIELDS, batch, strict=True))).backward()
        optimizer.step()
    return _DATA["item_id"].size / (perf_counter() - started)


if __name__ == "__main__":
    for line in sys.stdin:
        print(_rate(line.strip()), flush=True)
