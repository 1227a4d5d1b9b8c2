"""Each of Blender's shader nodes, as an expression."""
