"""The passes that Blender's compositor can ask for, besides the picture."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...geometry.meshlets.attributes import name_hash
from ...geometry.model import DEFAULT_UV
from ...layout import constant, struct
from ...materials.shaders import aov_number
from ...scene.camera import Camera
from ...scene.settings import LIGHT_PASSES, Pass, Settings
from ...vulkan.commands import Commands
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Buffer, Closing
from ..camera.moments import moments
from ..first_hits import FirstHits
from ..lighting.scene_lights import Lights
from ..view import pixel_groups

_FIELDS: dict[Pass, tuple[str, int]] = {  # of Compositor, and its channels
    "DEPTH": ("depth", 1),
    "MIST": ("mist", 1),
    "NORMAL": ("normal", 3),
    "POSITION": ("position", 3),
    "VECTOR": ("vector", 4),
    "DIFFUSE_COLOR": ("diffuseColor", 3),
    "GLOSSY_COLOR": ("glossyColor", 3),
    "TRANSMISSION_COLOR": ("transmissionColor", 3),
    "VOLUME_DIRECT": ("volume", 3),
    "EMISSION": ("emission", 3),
    "UV": ("uv", 3),
    "ENVIRONMENT": ("environment", 3),
    "AOVS": ("aovs", 4),
    "AO": ("ao", 1),
    "OBJECT_INDEX": ("objectIndex", 1),
    "MATERIAL_INDEX": ("materialIndex", 1),
}
_MATTES: tuple[Pass, ...] = "OBJECT_MATTE", "MATERIAL_MATTE", "ASSET_MATTE"  # as in Compositor
_LIT_BYTES = 12 * constant("PARTS") * constant("LIT_COLORS")
_MIST_EXPONENTS = {"QUADRATIC": 2.0, "LINEAR": 1.0, "INVERSE_QUADRATIC": 0.5}


def _channels(name: Pass, settings: Settings) -> int:
    if name in _MATTES:
        return 2 * settings.matte_slots
    if name not in _FIELDS:
        return 3
    return _FIELDS[name][1] * (len(settings.aovs) if name == "AOVS" else 1)


def empty_passes(camera: Camera, settings: Settings) -> dict[Pass, NDArray[np.float32]]:
    return {
        name: np.empty((camera.height, camera.width, _channels(name, settings)), np.float32)
        for name in settings.passes
    }


class CompositorPasses(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers = Scratch(device)
        self._targets: dict[Pass, Buffer] = {}
        self._channels: dict[Pass, int] = {}

    def record(
        self,
        commands: Commands,
        hits: FirstHits,
        lights: Lights,
        camera: Camera,
        settings: Settings,
        open_shares: int,
    ) -> None:
        """Adds a sample. It comes before shading, which peels the nearest layers away."""
        if set(self._targets) != set(settings.passes):
            self.close()
        if not settings.passes:
            return
        job, pixels = hits.job, camera.width * camera.height
        request = np.zeros((), struct("Compositor"))
        for name in settings.passes:
            self._channels[name] = _channels(name, settings)
            target = self._targets[name] = self._buffers.get(
                name, 4 * self._channels[name] * pixels
            )
            if name in _MATTES:
                ids = job.scene.scene.matte_ids[name]
                table = self._buffers.mirror(f"{name} ids", (ids,), ids.view)
                request["mattes"][_MATTES.index(name)] = target.address, table.address
                request["matteSlots"] = settings.matte_slots
            elif name in _FIELDS:
                request[_FIELDS[name][0]] = target.address
            elif name == "SHADOW_CATCHER":  # as it is where nothing catches shadows
                commands.fill(target, int(np.float32(1).view(np.uint32)))
        if settings.splits_light:
            request["lit"] = self._buffers.get("lit", _LIT_BYTES * pixels).address
        request["layers"], request["layerCount"] = job.draw["layers"], job.draw["layerCount"]
        request["alphaThreshold"], request["openShares"] = settings.alpha_threshold, open_shares
        if "AOVS" in settings.passes:
            numbers = np.array([aov_number(*it) for it in settings.aovs], np.float32)
            table = self._buffers.mirror("aov numbers", (settings.aovs,), numbers.view)
            request["aovNumbers"], request["aovCount"] = table.address, len(numbers)
        request["uvName"] = name_hash(DEFAULT_UV)
        request["mistStart"] = settings.mist.start
        request["mistScale"] = 1 / settings.mist.depth if settings.mist.depth > 0 else 0
        request["mistExponent"] = _MIST_EXPONENTS[settings.mist.falloff]
        if "VECTOR" in settings.passes:
            request["moments"] = moments(self._buffers, job.scene, camera)
            if settings.has_motion_blur:  # as in Cycles, that rules out vectors
                request["moments"] = request["moments"][1]
        stored = self._buffers.get("request", request.nbytes)
        self._device.write(stored, request)

        commands.stage("passes")
        view = commands.uniforms(job.view)
        constants = job.scene.materials.constants | job.kinds | lights.constants
        constants["SPLITS_LIGHT"] = settings.splits_light
        commands.dispatch(
            self._device.pipelines.compute("compositor.comp", constants),
            pixel_groups(hits.job.size),
            (view, commands.uniforms(lights.state)),
            np.uint64(stored.address).tobytes(),
        )

    def record_light(
        self,
        commands: Commands,
        hits: FirstHits,
        lights: Lights,
        camera: Camera,
        part_signals: Sequence[int],
    ) -> None:
        """Writes the direct and indirect passes, once the last sample's light is filtered."""
        push = np.zeros((), struct("LightPasses"))
        push["lit"] = self._buffers.get("lit", _LIT_BYTES * camera.width * camera.height).address
        push["signals"][: len(part_signals)] = part_signals
        for index, name in enumerate(LIGHT_PASSES):
            if name in self._targets:
                push["targets"][index] = self._targets[name].address
        commands.stage("passes")
        kernel = self._device.pipelines.compute("light_passes.comp")
        uniforms = commands.uniforms(hits.job.view), commands.uniforms(lights.state)
        commands.dispatch(kernel, pixel_groups(hits.job.size), uniforms, push.tobytes())

    def target(self, name: Pass) -> Buffer:
        return self._targets[name]

    def read(self, name: Pass, camera: Camera) -> NDArray[np.float32]:
        shape = camera.height, camera.width, self._channels[name]
        return self._device.read(self._targets[name], np.float32, int(np.prod(shape))).reshape(
            shape
        )

    def close(self) -> None:
        self._targets.clear()
        self._buffers.close()
