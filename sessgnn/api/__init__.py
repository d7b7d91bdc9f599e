"""Training from Python, with the same configs as the command line."""

from sessgnn.api.config import compose_config
from sessgnn.api.experiment import fit, train_and_test

__all__ = ["compose_config", "fit", "train_and_test"]
