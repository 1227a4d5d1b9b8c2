"""Finds what each pixel sees: culling and the hybrid rasterizer."""
