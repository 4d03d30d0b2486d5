"""Orthomosaics and photos: pixels, validity and grid."""
