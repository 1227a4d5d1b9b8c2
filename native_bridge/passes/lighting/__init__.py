"""Shades and lights what each pixel sees."""
