"""The Builder of each type of Source."""

from collections.abc import Sequence
from typing import Any

from ..files.linked import LinkedFile
from ..model import Curves, Geometry, Mesh, PointCloud, QuadMesh, Source, Splats
from ..poses.model import DeformingMesh
from .base import Builder, Order, Workshop
from .linked import FileBuilder
from .meshes import MeshBuilder, PoseBuilder
from .points_and_curves import CurveBuilder, PointBuilder
from .splats import SplatBuilder

BUILDERS: dict[type[Source], Builder[Any]] = {
    Mesh: MeshBuilder(),
    QuadMesh: MeshBuilder(),
    DeformingMesh: PoseBuilder(),
    PointCloud: PointBuilder(),
    Curves: CurveBuilder(),
    Splats: SplatBuilder(),
    LinkedFile: FileBuilder(),
}


def build_details(orders: Sequence[Order[Source]], workshop: Workshop) -> list[Geometry]:
    """Sources of any types, at full detail. Those of one type are one batch."""
    batches: dict[type[Source], list[Order[Source]]] = {}
    for order in orders:
        batches.setdefault(type(order.source), []).append(order)
    built = {kind: iter(BUILDERS[kind].details(own, workshop)) for kind, own in batches.items()}
    return [next(built[type(order.source)]) for order in orders]
