"""Linked files, whose detail is their pages."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..files.linked import LinkedFile, first_draft, linked_geometry
from ..files.spans import UnreadableFileError
from ..files.survey import glance, sampled_positions
from ..model import Floats, Geometry
from ..strays import are_not_strays
from ..workers import offer
from .base import Builder, Order, Workshop
from .splats import subject_of


class FileBuilder(Builder[LinkedFile]):
    is_slow = True

    def details(self, orders: Sequence[Order[LinkedFile]], workshop: Workshop) -> list[Geometry]:
        on_built, on_draft = (
            partial(workshop.count_built, 1),
            offer if workshop.is_watched else None,
        )
        return [linked_geometry(it.source, workshop.cache, on_built, on_draft) for it in orders]

    def preview(self, source: LinkedFile, workshop: Workshop) -> Geometry:
        return first_draft(source, workshop.cache)

    def landmarks(self, source: LinkedFile) -> tuple[Floats, Floats]:
        try:
            sample = (sampled_positions(source.path) - source.origin).astype(np.float32)
            if glance(source.path).is_splats:
                sample = subject_of(sample)
            elif glance(source.path).is_points:
                sample = sample[are_not_strays(sample)]
        except UnreadableFileError:  # the render reports it
            return super().landmarks(source)
        return sample, np.zeros(len(sample), np.float32)
