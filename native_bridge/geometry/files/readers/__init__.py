"""A module for each format. Its `open_model(path)` gives a ModelFile, and reads little."""
