"""Labelled imagery, in the layouts that users bring."""
