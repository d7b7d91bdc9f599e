"""Trains any model; the neural ones on Lightning."""

from sessgnn.training.checkpoint import Checkpoint
from sessgnn.training.fit import Fitted, fit
from sessgnn.training.processes import Place
from sessgnn.training.recipe import Recipe
from sessgnn.training.trackers import Tracker

__all__ = ["Checkpoint", "Fitted", "Place", "Recipe", "Tracker", "fit"]
