"""What the host can tell of a model: what a ray meets, its coarse shape and its profile."""
