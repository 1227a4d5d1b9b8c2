"""Lights, the world, shadows and ambient occlusion."""
