"""Decides what is built from each mesh, when, and on which threads."""
