"""Tile, blend and write."""
