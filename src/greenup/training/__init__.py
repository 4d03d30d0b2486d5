"""Recipes, sampling, the loop and export."""
