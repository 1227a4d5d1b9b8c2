"""A draft's fog, lit in a grid of columns and slices: see fog/froxels.glsl."""

import math
from collections.abc import Callable

import numpy as np

from ...layout import constant, struct
from ...vulkan.commands import Commands, Uniforms
from ...vulkan.device import Device, SampleScratch
from ...vulkan.memory import Buffer
from ..lighting.scene_lights import Lights
from ..tracing.tracer import RayQueue
from ..visibility.attempt import RasterJob

_SLICES, _GROUP = constant("FOG_SLICES"), constant("RAY_GROUP")
_FROXELS_A_PATH = 8  # of a draft


def record_froxels(
    commands: Commands,
    job: RasterJob,
    lights: Lights,
    constants: dict[str, int],
    buffers: SampleScratch,
    send: Callable[[Uniforms, RayQueue, Buffer], None],
) -> Lights:
    """The lights with the grid. `send` traces shadow rays, and adds their light to sums."""
    device: Device = job.scene.device
    budget = _FROXELS_A_PATH * device.profile.draft_paths
    cell = max(math.ceil(math.sqrt(math.prod(job.size) * _SLICES / budget)), 2)
    width, height = (-(-side // cell) for side in job.size)
    count, media = width * height * _SLICES, lights.state["media"].copy()
    grid, scattered = media["froxels"], buffers.get("lights", 16 * count)
    grid["lights"], grid["size"], grid["cell"] = scattered.address, (width, height), cell
    grid["throughs"] = buffers.get("throughs", 16 * count).address
    grid["depths"] = buffers.get("depths", 8 * width * height).address
    lights = lights.having(media=media)
    uniforms = commands.uniforms(job.view), commands.uniforms(lights.state)
    compute, columns = device.pipelines.compute, (-(-width // 8), -(-height // 8), 1)
    each = min(count, device.profile.rays_at_once)
    header = buffers.get("header", struct("QueueHeader").itemsize)
    queue = RayQueue(header, 0, buffers.get("rays", each * constant("RAY_BYTES")))
    batch = np.zeros((), struct("FogBatch"))
    batch["queue"] = queue.pointers
    commands.stage("fog")
    commands.dispatch(compute("fog_columns.comp", lights.only("CAMERA_RAYS")), columns, uniforms)
    kernel = compute("fog_froxels.comp", constants)
    for first in range(0, count, each):
        if first:
            commands.split()
        batch["first"], batch["end"] = first, min(first + each, count)
        commands.fill(header, 0)
        commands.dispatch(kernel, each // _GROUP, uniforms, batch.tobytes())
        send(uniforms, queue, scattered)
        commands.stage("fog")
    commands.dispatch(compute("fog_columns.comp.SUM"), columns, uniforms)
    return lights
