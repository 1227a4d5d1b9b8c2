"""Linked files, whose detail is their pages."""

from collections.abc import Sequence

import numpy as np

from ..files.linked import LinkedFile, linked_geometry
from ..files.spans import UnreadableFileError
from ..files.survey import sampled_positions
from ..model import Floats, Geometry
from .base import Builder, Order, Workshop


class FileBuilder(Builder[LinkedFile]):
    is_slow = True

    def details(self, orders: Sequence[Order[LinkedFile]], workshop: Workshop) -> list[Geometry]:
        cache, count_built = workshop
        return [linked_geometry(order.source, cache, lambda: count_built(1)) for order in orders]

    def landmarks(self, source: LinkedFile) -> tuple[Floats, Floats]:
        try:
            sample = (sampled_positions(source.path) - source.origin).astype(np.float32)
        except UnreadableFileError:  # the render reports it
            return super().landmarks(source)
        return sample, np.zeros(len(sample), np.float32)
