"""Cuts a mesh into meshlets at full detail."""
