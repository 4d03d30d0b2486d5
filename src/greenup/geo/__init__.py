"""Grids, vector files, and true areas on the ground."""
