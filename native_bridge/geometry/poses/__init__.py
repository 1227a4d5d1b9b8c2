"""Meshes that deform: cut into meshlets once, and posed on the device."""
