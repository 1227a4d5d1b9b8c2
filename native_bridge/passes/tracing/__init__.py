"""The ray tracer: trees over the scene, and the pass that walks them."""
