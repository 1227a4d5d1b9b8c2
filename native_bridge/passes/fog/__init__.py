"""Fog: volumes baked into voxels, and lit in a grid of froxels."""
