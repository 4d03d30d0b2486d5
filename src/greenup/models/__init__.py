"""The model folder: its card, the built-in model, and models from and for other tools."""
