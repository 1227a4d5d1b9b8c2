"""Compiles Blender's materials and worlds, and keeps them until they change."""

from .exporter import MaterialExporter

__all__ = ["MaterialExporter"]
