"""Simplifies meshlets into coarser levels of detail."""
