"""The Solid view: Blender's Solid mode, shaded from the keys."""
