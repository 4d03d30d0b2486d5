"""The studio without its page: strokes, a map that learns from them, and the site's files."""
