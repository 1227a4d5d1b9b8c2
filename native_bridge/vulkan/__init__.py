"""Vulkan objects, each with one owner."""
