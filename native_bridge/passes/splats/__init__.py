"""Gaussian splats, sorted into tiles and blended against the keys."""
