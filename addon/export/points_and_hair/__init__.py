"""Point clouds, loose vertices and hair, as arrays."""
