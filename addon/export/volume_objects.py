"""The grids of a Volume, from its OpenVDB file or from Geometry Nodes, and the box around them."""

from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from weakref import WeakValueDictionary

import bpy
import numpy as np
from numpy.typing import NDArray

from ...native_bridge.geometry.model import Mesh
from ...native_bridge.layout import constant
from ...native_bridge.scene.grids import BRICK_SIDE, Grid, Grids, transformed_box

_BLOCK = BRICK_SIDE * constant("BLOCK_SIDE")  # voxels along a side of what is copied at once
_VOXELS_A_VISIT = 2000  # are copied in the time that Python takes to visit one
_READABLE = "FLOAT", "DOUBLE", "INT", "INT64", "BOOLEAN", "VECTOR_FLOAT", "VECTOR_DOUBLE"
_BOX_SIDES = np.array(
    [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)], np.uint32
)

# So that copies of an object, views and final renders share what was read of a file
_of_files: WeakValueDictionary[tuple[object, ...], Grid] = WeakValueDictionary()


class UnreadableVolumeError(Exception):
    """Its text follows an object's name."""


def read_volume(
    volume: bpy.types.Volume, names: frozenset[str], is_modified: bool
) -> tuple[Mesh, Grids] | None:
    """The grids with these names. None if they hold nothing."""
    if not names:
        raise UnreadableVolumeError("is a volume, and its material has no volume shader")
    if not volume.grids.load():
        raise UnreadableVolumeError(f"cannot be read: {volume.grids.error_message}")
    wanted = {it.name: it for it in volume.grids if it.name in names and it.data_type in _READABLE}
    if len(volume.grids) and not wanted:
        known = ", ".join(it.name for it in volume.grids)
        raise UnreadableVolumeError(f"has no grid that its material reads. It has {known}")
    if not wanted:
        return None
    source = "" if is_modified or volume.packed_file else volume.grids.frame_filepath
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(source or Path(folder, "grids.vdb"))
        # Blender hands out voxels only as a file.
        if not source and not volume.grids.save(str(path)):
            raise UnreadableVolumeError(f"cannot write its grids to {path}")
        try:
            grids = {name: _grid(path, it, volume.render.clipping) for name, it in wanted.items()}
            generated = _active_box(path, wanted.values())
        except (OSError, RuntimeError, KeyError) as error:
            raise UnreadableVolumeError(f"cannot be read from {path}: {error}") from error
    filled = [it.box for it in grids.values() if len(it.places)]
    if not filled:
        return None
    return _box_mesh(np.concatenate(filled), generated), Grids(
        grids, volume.render.space == "OBJECT"
    )


def _openvdb() -> Any:
    bpy.utils.expose_bundled_modules()
    try:
        import openvdb
    except ImportError:
        raise UnreadableVolumeError(
            "is not drawn, as this Blender lacks the openvdb module. blender.org's builds have it"
        ) from None
    return openvdb


def _grid(path: Path, about: bpy.types.VolumeGrid, clipping: float) -> Grid:
    file, to_object = path.stat(), np.array(about.matrix_object, np.float64)
    key = path, file.st_mtime_ns, file.st_size, about.name, clipping, to_object.tobytes()
    if (grid := _of_files.get(key)) is None:
        source = _openvdb().read(str(path), about.name)
        background = np.array(source.background, np.float32).reshape(-1)
        blocks = _blocks(source, len(background))
        grid = _of_files[key] = Grid.of_blocks(to_object, background, blocks, clipping)
    return grid


def _blocks(source: Any, channels: int) -> Iterator[tuple[NDArray[np.intp], NDArray[np.float32]]]:
    values = np.empty((*(_BLOCK + 1,) * 3, channels), np.float32)
    for block in _filled_blocks(source):
        first = np.array(block) * _BLOCK
        source.copyToArray(values if channels > 1 else values[..., 0], tuple(first.tolist()))
        yield first, values


def _filled_blocks(source: Any) -> list[tuple[int, ...]]:
    """At least those with an active voxel, or just before one."""
    count = source.activeVoxelCount()
    if count * _VOXELS_A_VISIT > np.prod(source.evalActiveVoxelDim(), dtype=np.float64):
        boxes = [source.evalActiveVoxelBoundingBox()]
    else:
        boxes = [(it.min, it.max) for it in source.citerOnValues()]
    ranges = {
        tuple(
            range((first - 1) // _BLOCK, last // _BLOCK + 1)
            for first, last in zip(*box, strict=True)
        )
        for box in boxes
    }
    return sorted({block for sides in ranges for block in product(*sides)})


def _active_box(path: Path, grids: Iterable[bpy.types.VolumeGrid]) -> NDArray[np.float64]:
    """Corners of what Generated coordinates span."""
    boxes = [np.zeros((0, 3))]
    for about in grids:
        notes = _openvdb().readGridMetadata(str(path), about.name).metadata
        if notes.get("file_voxel_count"):
            ends = np.add([notes["file_bbox_min"], notes["file_bbox_max"]], [[-0.5], [0.5]])
            boxes.append(transformed_box(np.array(about.matrix_object), ends))
    return np.concatenate(boxes)


def _box_mesh(corners: NDArray[np.float64], generated: NDArray[np.float64]) -> Mesh:
    generated = generated if len(generated) else corners
    scale = 1 / np.ptp(generated, axis=0).clip(1e-30)
    sides = zip(corners.min(axis=0), corners.max(axis=0), strict=True)
    return Mesh(
        np.array(list(product(*sides)), np.float32),
        np.concatenate([_BOX_SIDES[:, :3], _BOX_SIDES[:, [0, 2, 3]]]).copy(order="C"),
        generated_scale=tuple(scale.tolist()),
        generated_offset=tuple((-generated.min(axis=0) * scale).tolist()),
    )
