"""From a deforming mesh's new positions to its quads' splits, its bounds and its normals.

The work depends only on the positions and the rest pose, so it may run twice.
"""

from collections.abc import Callable, Sequence

from ..geometry.poses.model import Pose
from ..layout import constant, offsets, packer
from ..vulkan.commands import Commands
from ..vulkan.device import Device
from ..vulkan.memory import Buffer

_COPIED = "topology", "meshlets", "bundles", "shading"
_WEIGHT_BYTES = 8
_GROUP = constant("POSING_GROUP")


def own_sizes(pose: Pose) -> dict[str, int]:
    """The bytes of each buffer that a pose shares with no other."""
    sizes = {name: max(pose.arrays[name].nbytes, 1) for name in ("positions", *_COPIED)}
    if pose.normal_sources:
        sizes["weights"] = _WEIGHT_BYTES * len(pose.mesh.faces.corner_vertices)
    return sizes


class PoseWork:
    """Buffers go by their names in geometry.glsl and posing.glsl."""

    def __init__(self, pose: Pose, shared: dict[str, Buffer], own: dict[str, Buffer]) -> None:
        self.is_done = False
        self.shared, self.own = shared, own
        self.addresses = {name: buffer.address for name, buffer in (shared | own).items()}
        header, derives = pose.header[0], bool(pose.normal_sources)
        counts = {
            "meshletCount": int(header["meshletCount"]),
            "quadMeshlets": pose.rig.quad_meshlets,
            "faceCount": derives * (len(pose.mesh.faces.starts) - 1),
            "rowCount": derives * pose.shading_rows,
            "normals": int(header["normals"]),
            "seams": int(header["seams"]),
        }
        values = counts | self.addresses
        self.push = packer("Posing").pack(*(values.get(name, 0) for name in offsets("Posing")))
        self.threads = {
            "pose_corners.comp": counts["faceCount"],
            "pose_meshlets.comp": counts["meshletCount"],
            "pose_normals.comp": counts["rowCount"],
            "pose_bundles.comp": len(pose.arrays["bundles"]),
        }

    def finish(self) -> None:
        self.is_done = True


def record_poses(device: Device, commands: Commands, works: list[PoseWork]) -> None:
    """Step by step for all poses at once, so that a crowd needs no more barriers than one mesh."""
    commands.stage("deform")
    _overlapped(commands.copy, [(it.shared[n], it.own[n]) for it in works for n in _COPIED])
    for shaders in (
        ("pose_corners.comp", "pose_meshlets.comp"),
        ("pose_normals.comp", "pose_bundles.comp"),
    ):
        dispatches = [
            (
                device.pipelines.compute(shader),
                -(-work.threads[shader] // _GROUP),
                (0, 0),
                work.push,
            )
            for shader in shaders
            for work in works
            if work.threads[shader]
        ]
        _overlapped(commands.dispatch, dispatches)
    for work in works:
        commands.when_done(work.finish)


def _overlapped(record: Callable[..., None], calls: Sequence[tuple[object, ...]]) -> None:
    for number, arguments in enumerate(calls, 1):
        record(*arguments, overlap=number < len(calls))
