"""Training from Python, with the same configs as the command line."""

from sessgnn.api.experiment import Experiment
from sessgnn.api.functions import compose_config, create_model, fit, list_models, train

__all__ = ["Experiment", "compose_config", "create_model", "fit", "list_models", "train"]
