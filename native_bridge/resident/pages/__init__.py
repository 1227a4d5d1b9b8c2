"""Paged geometry on the device: which pages a view needs, where they lie, and when they come."""
