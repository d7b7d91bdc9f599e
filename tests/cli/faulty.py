"""Callbacks that bring on a cluster's faults."""

import os
import signal
from pathlib import Path

from lightning import Callback


class Signal(Callback):
    """Sends a signal to the first process, if the file ``armed`` can be taken."""

    def __init__(self, name: str, step: int = 20) -> None:
        self.name, self.step = name, step

    def on_train_batch_end(self, trainer, *_):
        if trainer.is_global_zero and trainer.global_step == self.step and Path("armed").exists():
            Path("armed").unlink()
            os.kill(os.getpid(), getattr(signal, self.name))
