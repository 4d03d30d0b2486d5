"""A site, its flights and zones, and their results."""
