"""Trains any model; the neural ones on Lightning."""

from sessgnn.training.checkpoint import Checkpoint
from sessgnn.training.fit import Fitted, fit
from sessgnn.training.prior import Prior
from sessgnn.training.processes import World
from sessgnn.training.recipe import Recipe, with_defaults
from sessgnn.training.trackers import Tracker

__all__ = ["Checkpoint", "Fitted", "Prior", "Recipe", "Tracker", "World", "fit", "with_defaults"]
