"""What the camera sees first, where the rasterizer alone cannot tell: lenses, panoramas, motion."""
