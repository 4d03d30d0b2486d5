"""The local page for painting, surveying and checking."""
