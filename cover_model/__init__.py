"""How the built-in model `cover` is made: its labels, its training pictures and its recipe."""
