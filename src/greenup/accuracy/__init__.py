"""Check points: drawing them, reading them, and estimating from them."""
