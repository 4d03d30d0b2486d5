"""The kinds of criterion, and the one pass over a map that serves them."""
