"""Built geometry on disk."""
