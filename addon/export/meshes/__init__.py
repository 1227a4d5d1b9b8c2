"""Blender's evaluated meshes, as arrays."""
