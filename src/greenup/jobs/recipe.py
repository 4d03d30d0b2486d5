"""`greenup recipe`."""

from pathlib import Path

from greenup.training.recipe import Recipe
from greenup.training.recipes import read_recipe


def recipe(name: Path | str = "quick") -> Recipe:
    """A built-in recipe or a recipe file, with every setting filled in."""
    return read_recipe(name)
