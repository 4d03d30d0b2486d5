"""Tiles in, scores out."""
