"""What a tracer is handed: see shaders/include/tracing/rays.glsl."""

from typing import NamedTuple, Protocol

from ...layout import constant, packer
from ...resident.device_scene import DeviceScene
from ...vulkan.commands import Commands
from ...vulkan.memory import Buffer

Vector = tuple[float, float, float]

_WALKING_LOBES = constant("LOBE_SUBSURFACE") | constant("LOBE_BEVEL")
_SEE_THROUGH = constant("LETS_LIGHT_THROUGH") | constant("THINS_SHADOW")


class RayQueue(NamedTuple):
    headers: Buffer
    offset: int  # of its QueueHeader
    rays: Buffer

    @property
    def pointers(self) -> tuple[int, int]:
        return self.headers.address + self.offset, self.rays.address

    @property
    def groups(self) -> tuple[Buffer, int]:
        return self.headers, self.offset


class Query(NamedTuple):
    """One queue to trace."""

    scene: DeviceScene
    view: int
    queue: RayQueue
    sums: Buffer
    found: Buffer | None
    overlap: bool
    walks: int = 0  # the address of the Walks, if the queue may hold some

    def push(self, tree: int, anchor: Vector = (0.0, 0.0, 0.0)) -> bytes:
        queue = packer("RayQueue").pack(*self.queue.pointers)
        found = self.found.address if self.found else 0
        return packer("Tracing").pack(tree, queue, found, self.sums.address, self.walks, *anchor)


def variant_for(scene: DeviceScene) -> str:
    """Of the shaders that may ask materials."""
    return ".SEE_THROUGH" if scene.slot_flags & _SEE_THROUGH else ""


def constants_for(scene: DeviceScene) -> dict[str, int]:
    walks = {"HAS_WALKS": bool(scene.materials.constants["SCENE_LOBES"] & _WALKING_LOBES)}
    return scene.kinds | walks | (scene.materials.alpha_constants if variant_for(scene) else {})


class Backend(Protocol):
    """Our own tracer, or the driver's."""

    def record_geometries(self, commands: Commands, scene: DeviceScene, view: int) -> None:
        """After any geometry has changed."""

    def anchor_for(self, commands: Commands, view: int) -> Vector | None:
        """The point that instances are placed about, if that depends on the camera."""

    def record_instances(self, commands: Commands, scene: DeviceScene, view: int) -> None:
        """After anything in the scene has changed, or the anchor."""

    def trace(self, commands: Commands, query: Query) -> None: ...

    def close(self) -> None: ...
