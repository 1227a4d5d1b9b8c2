"""`./run compile-check`: compiles every pipeline with Mesa's compilers for AMD and NVIDIA.

Each driver runs on a stand-in for its kernel module, so pipelines compile and nothing executes.
It prints their registers and spills, and exits with 1 if one does not compile.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..native_bridge import devices
from ..native_bridge.geometry.hierarchy.build import build_hierarchy
from ..native_bridge.layout import SHADERS
from ..native_bridge.materials import inputs, plain, shaders
from ..native_bridge.materials.build import build_material
from ..native_bridge.materials.graph import value
from ..native_bridge.materials.model import Image, Material, Texture
from ..native_bridge.renderer import Renderer
from ..native_bridge.scene.lights import Light
from ..native_bridge.scene.procedural import bumpy_sphere, look_at, make_scene
from ..native_bridge.scene.settings import Settings
from ..native_bridge.vulkan.api import Handle, enumerate_all, new, text, vk
from ..native_bridge.vulkan.pipelines import Pipelines
from ..native_bridge.vulkan.queue import Queue
from .windows import ROOT

# Python would load the environment's libdrm, whose calls the stand-ins do not catch.
_DRM = "/usr/lib/x86_64-linux-gnu/libdrm.so.2 /usr/lib/x86_64-linux-gnu/libdrm_amdgpu.so.1"
_AMD = {"LD_PRELOAD": f"libamdgpu_noop_drm_shim.so {_DRM}", "MESHLET_DEVICE": "RADV"}
_NVK = {"LD_PRELOAD": f"libnouveau_noop_drm_shim.so {_DRM}", "MESHLET_DEVICE": "NVK"}
GPUS = {
    **{
        name: _AMD | {"AMDGPU_GPU_ID": name}
        for name in ("polaris10", "renoir", "navi21", "gfx1201")
    },
    "turing": _NVK | {"NOUVEAU_CHIPSET": "164"},
}
# Each driver has its own names for them.
_COLUMNS = {
    "registers": ("VGPRs", "Number of GPRs"),
    "spills": ("Spilled VGPRs", "Spills to memory"),
    "scratch": ("Scratch size", "SLM size"),
    "waves": ("Subgroups per SIMD", "Max warps/SM"),
}


def _materials() -> Iterator[tuple[str, Material]]:
    color, alpha = inputs.sample(Texture(Image(np.zeros((4, 4, 4), np.uint8), True)), inputs.uv())
    textured = shaders.Principled(inputs.normal(), inputs.normal(), color, value(0.5))
    yield "plain", plain.principled("Plain")
    yield "textured", build_material("Textured", textured.shader())
    yield "cut-out", build_material("Cut-out", replace(textured, alpha=alpha).shader())


class Reporter:
    """Prints a row for each pipeline as it is made."""

    def __init__(self) -> None:
        self.scene, self.seen = "", set[str]()
        self._shaders: tuple[str, ...] = ()
        self._wrap(vk, "vkCreateDevice", self._create_device)
        self._wrap(vk, "vkCreateComputePipelines", self._create_pipeline)
        self._wrap(vk, "vkCreateGraphicsPipelines", self._create_pipeline)
        self._wrap(Pipelines, "_stages", self._note_shaders)
        self._wrap(Pipelines, "_start", self._compile_now)
        self._wrap(Queue, "submit", lambda *given: [done() for done in given[-1].callbacks])

    @staticmethod
    def _wrap(owner: Any, name: str, wrapper: Any) -> None:
        real = getattr(owner, name)
        setattr(owner, name, lambda *arguments: wrapper(real, *arguments))

    @staticmethod
    def _compile_now(real: Any, *arguments: Any) -> Any:
        (compiled := real(*arguments)).exception()  # so that rows come one at a time
        return compiled

    def _note_shaders(self, real: Any, *arguments: Any) -> Any:
        self._shaders = arguments[1]
        self.seen.update(self._shaders)
        return real(*arguments)

    def _create_device(self, real: Any, adapter: Handle, info: Handle, *others: Any) -> Any:
        names = [
            text(name) for name in info.ppEnabledExtensionNames[0 : info.enabledExtensionCount]
        ]
        names.append("VK_KHR_pipeline_executable_properties")
        feature = "VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR"
        added = new(
            "VkDeviceCreateInfo",
            pNext=new(feature, pNext=vk.ffi.cast("void*", info.pNext), pipelineExecutableInfo=True),
            ppEnabledExtensionNames=names,
        )
        info.pNext, info.ppEnabledExtensionNames = added.pNext, added.ppEnabledExtensionNames
        info.enabledExtensionCount = len(names)
        return real(adapter, info, *others)

    def _create_pipeline(self, real: Any, device: Handle, *others: Any) -> Any:
        _, _, info, _, made = others
        info.flags |= vk.VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR
        result = real(device, *others)
        if result >= 0:
            found = _statistics(device, made[0])
            cells = (max(found.get(name, 0) for name in names) for names in _COLUMNS.values())
            print(_row(" ".join(self._shaders), self.scene, *cells), flush=True)
        return result


def _row(shader: str, scene: str, *cells: object) -> str:
    return f"{shader:58} {scene:9}" + "".join(f"{cell:>10}" for cell in cells)


def _statistics(device: Handle, pipeline: Handle) -> dict[str, int]:
    """The largest of each over the pipeline's stages."""

    def ask(name: str, kind: str, info: Handle) -> Handle:
        function = vk.ffi.cast(f"PFN_{name}", vk.vkGetDeviceProcAddr(device, name.encode()))
        return enumerate_all(kind, function, device, info)

    found: dict[str, int] = {}
    info = new("VkPipelineInfoKHR", pipeline=pipeline)
    stages = ask("vkGetPipelineExecutablePropertiesKHR", "VkPipelineExecutablePropertiesKHR", info)
    for index in range(len(stages)):
        info = new("VkPipelineExecutableInfoKHR", pipeline=pipeline, executableIndex=index)
        kind = "VkPipelineExecutableStatisticKHR"
        for each in ask("vkGetPipelineExecutableStatisticsKHR", kind, info):
            found[text(each.name)] = max(found.get(text(each.name), 0), each.value.u64)
    return found


def _compile_all() -> None:
    """The pipelines of three scenes, then every other compute shader with its own constants."""
    reporter, device = Reporter(), devices.shared()
    device.profile = device.profile._replace(software_limit=256)  # nothing could be calibrated
    print(f"\n{device.report.name}, subgroups of {device.report.subgroup_size}")
    print(_row("shader", "scene", *_COLUMNS))
    sphere, camera = build_hierarchy(bumpy_sphere(8)), look_at((0, 0, 4), (0, 0, 0), 64, 64)
    lights = [Light("SUN", np.eye(4)), Light("POINT", camera.to_world)]
    with Renderer() as renderer:
        for reporter.scene, material in _materials():
            scene = make_scene([sphere], materials=[material], lights=lights)
            renderer.render(scene, camera, Settings(samples=2, hardware_path="MESH_SHADER"))
    reporter.scene = ""
    for path in sorted((SHADERS / "spv").glob("*.comp*.spv")):
        if path.stem not in reporter.seen:
            device.pipelines.compute(path.stem)


def main() -> int:
    parser = argparse.ArgumentParser("./run compile-check", description=__doc__)
    parser.add_argument("gpus", nargs="*", choices=[*GPUS], help="by default, all of them")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.inside:
        _compile_all()
        return 0
    ROOT.prepare()
    failed = False
    with tempfile.TemporaryDirectory() as home:
        for name in arguments.gpus or GPUS:
            variables = GPUS[name] | {"MESHLET_MESHOPTIMIZER": os.environ["MESHLET_MESHOPTIMIZER"]}
            command = [sys.executable, "-P", "-m", __spec__.name, "--inside"]
            failed |= bool(
                subprocess.run([*ROOT.inside(Path(home), variables), *command]).returncode
            )
    return failed


if __name__ == "__main__":
    sys.exit(main())
