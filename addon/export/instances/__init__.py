"""Blender's objects and instancers, as one table of instances."""
