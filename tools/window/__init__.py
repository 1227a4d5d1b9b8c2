"""A real Blender with a window, for the viewport's tests and benchmark."""
