"""Trains any neural model, on Lightning."""

from sessgnn.training.fit import Fitted, fit
from sessgnn.training.recipe import Recipe

__all__ = ["Fitted", "Recipe", "fit"]
