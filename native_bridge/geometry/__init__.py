"""Meshes into meshlets."""
