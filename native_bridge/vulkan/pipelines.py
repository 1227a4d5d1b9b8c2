"""Pipelines, which share one layout. Asking for one starts to compile it, on any free core.

Only a submission that uses it waits. So all those of a submission compile at once, and a pass that
knows what it will need later may ask early.

Set 0 holds two uniform blocks: the View, and one for the pass. Set 1 holds every texture.
"""

import os
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent import futures
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ..layout import SHADERS
from .adapters import RECONVERGENCE_EXTENSION, Adapter
from .api import Handle, check, create, new, vk
from .memory import Closing
from .pace import Load
from .pruning import without_dead_calls
from .spirv import constant_ids, maximally_reconverging

Constants = Mapping[str, int]  # specialization constants, by their names in GLSL
# Its type, and the indices of its general, closest-hit, any-hit and intersection shaders
ShaderGroup = tuple[int, int, int, int, int]

PUSH_BYTES = 128
UNIFORM_BLOCK_BYTES = 16384
_REPORT_SECONDS = 0.1


@dataclass(frozen=True, eq=False)
class Pipeline:
    compiled: futures.Future[Handle]
    bind_point: int
    load: Load | None  # what to halve if it runs too long

    @property
    def handle(self) -> Handle:
        return self.compiled.result()


class Pipelines(Closing):
    def __init__(self, adapter: Adapter, device: Handle) -> None:
        self._adapter, self._device = adapter, device
        self._made: dict[Any, Pipeline] = {}
        self.unready: set[futures.Future[Handle]] = set()  # compiling, or failed
        self.awaited = 0  # how many a submission is now waiting for
        self._cores = threading.Semaphore(os.process_cpu_count() or 1)
        with ExitStack() as self._stack:
            self._make_layout()
            self._stack = self._stack.pop_all()

    def compute(
        self,
        shader: str,
        constants: Constants | None = None,
        *,
        by_subgroup: bool = False,
        load: Load | None = "pixels",
    ) -> Pipeline:
        """`shader` is like "raster.comp", or "raster.comp.VARIANT".

        With `by_subgroup`, subgroups are full and of the size in SUBGROUP_SIZE, which must divide
        the workgroup's x.
        """
        key = (shader, by_subgroup, *sorted((constants or {}).items()))
        if (made := self._made.get(key)) is None:
            compiled = self._start(
                partial(self._compute, shader, dict(constants or {}), by_subgroup)
            )
            made = self._made[key] = Pipeline(compiled, vk.VK_PIPELINE_BIND_POINT_COMPUTE, load)
        elif made.load != load:  # it was asked for early
            made = self._made[key] = replace(made, load=load)
        return made

    def graphics(self, shaders: tuple[str, ...], constants: Constants, **state: Handle) -> Pipeline:
        """Draws triangles, with no attachments unless `state` replaces create-info fields."""
        key = (shaders, *sorted(constants.items()))
        if key not in self._made:
            compiled = self._start(partial(self._graphics, shaders, dict(constants), state))
            self._made[key] = Pipeline(compiled, vk.VK_PIPELINE_BIND_POINT_GRAPHICS, "lists")
        return self._made[key]

    def ray_tracing(
        self, shaders: tuple[str, ...], constants: Constants, groups: list[ShaderGroup], make: Any
    ) -> Pipeline:
        """`make` is vkCreateRayTracingPipelinesKHR."""
        key = (shaders, *sorted(constants.items()))
        if key not in self._made:
            work = partial(self._ray_tracing, shaders, dict(constants), groups, make)
            bind_point = vk.VK_PIPELINE_BIND_POINT_RAY_TRACING_KHR
            self._made[key] = Pipeline(self._start(work), bind_point, "pixels")
        return self._made[key]

    def wait_for(self, pipelines: Iterable[Pipeline], report: Callable[[], object]) -> None:
        """Calls `report` now and then. A failure is raised, and the next use tries again."""
        wanted = waiting = {pipeline.compiled for pipeline in pipelines} & self.unready.copy()
        try:
            while waiting := futures.wait(waiting, _REPORT_SECONDS).not_done:
                self.awaited = len(waiting)
                report()
        finally:
            self.awaited = 0
        for error in filter(None, (compiled.exception() for compiled in wanted)):
            failed = {it for it in self.unready.copy() if it.exception()}
            self._made = {key: it for key, it in self._made.items() if it.compiled not in failed}
            self.unready -= failed
            raise error

    def close(self) -> None:
        futures.wait([compiled for compiled in self.unready.copy() if not compiled.cancel()])
        self._made.clear()
        self._stack.close()

    def _start(self, work: Callable[[], Handle]) -> futures.Future[Handle]:
        """Each has a thread of its own, so that none is left idle."""
        compiled: futures.Future[Handle] = futures.Future()

        def run() -> None:
            with self._cores:
                if compiled.set_running_or_notify_cancel():
                    try:
                        compiled.set_result(work())
                        self.unready.discard(compiled)
                    except Exception as error:
                        compiled.set_exception(error)

        self.unready.add(compiled)
        threading.Thread(target=run, name="meshlet-compiler").start()
        return compiled

    def _compute(self, shader: str, constants: Constants, by_subgroup: bool) -> Handle:
        with ExitStack() as modules:
            (stage,) = self._stages((shader,), constants, modules, by_subgroup)
            size = new(
                "VkPipelineShaderStageRequiredSubgroupSizeCreateInfo",
                requiredSubgroupSize=self._adapter.report.subgroup_size,
            )
            if by_subgroup:
                stage.flags = vk.VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT
                stage.pNext = size if self._adapter.fixes_subgroup_size else vk.ffi.NULL
            info = new("VkComputePipelineCreateInfo", stage=stage, layout=self.layout)
            return self._own("Pipeline", vk.vkCreateComputePipelines, vk.ffi.NULL, 1, info)

    def _graphics(
        self, shaders: tuple[str, ...], constants: Constants, state: dict[str, Handle]
    ) -> Handle:
        with ExitStack() as modules:
            stages = self._stages(shaders, constants, modules)
            info = new(
                "VkGraphicsPipelineCreateInfo",
                stageCount=len(stages),
                pStages=stages,
                layout=self.layout,
                **_fixed_function_state() | state,
            )
            return self._own("Pipeline", vk.vkCreateGraphicsPipelines, vk.ffi.NULL, 1, info)

    def _ray_tracing(
        self, shaders: tuple[str, ...], constants: Constants, groups: list[ShaderGroup], make: Any
    ) -> Handle:
        with ExitStack() as modules:
            stages = self._stages(shaders, constants, modules)
            kind = vk.VK_STRUCTURE_TYPE_RAY_TRACING_SHADER_GROUP_CREATE_INFO_KHR
            info = new(
                "VkRayTracingPipelineCreateInfoKHR",
                stageCount=len(stages),
                pStages=stages,
                groupCount=len(groups),
                pGroups=[(kind, vk.ffi.NULL, *group) for group in groups],
                maxPipelineRayRecursionDepth=1,
                layout=self.layout,
            )
            return self._own("Pipeline", make, vk.ffi.NULL, vk.ffi.NULL, 1, info)

    def _own(self, kind: str, function: Any, *arguments: Any) -> Handle:
        handle = create(f"Vk{kind}", function, self._device, *arguments)
        self._stack.callback(getattr(vk, f"vkDestroy{kind}"), self._device, handle, vk.ffi.NULL)
        return handle

    def _stages(
        self,
        shaders: tuple[str, ...],
        constants: Constants,
        owner: ExitStack,
        by_subgroup: bool = False,
    ) -> list[Handle]:
        given = {"SUBGROUP_SIZE": self._adapter.report.subgroup_size, **constants}
        stages, unknown = [], set(constants)
        for shader in shaders:
            code = (SHADERS / "spv" / f"{shader}.spv").read_bytes()
            if by_subgroup and RECONVERGENCE_EXTENSION in self._adapter.extensions:
                code = maximally_reconverging(code)
            ids = constant_ids(code)
            unknown -= ids.keys()
            values = {ids[name]: value for name, value in given.items() if name in ids}
            stages.append(self._stage(shader, without_dead_calls(code, values), values, owner))
        if unknown:
            raise KeyError(f"{shaders} has no specialization constants {sorted(unknown)}")
        return stages

    def _stage(self, shader: str, code: bytes, values: dict[int, int], owner: ExitStack) -> Handle:
        words = vk.ffi.from_buffer("uint32_t[]", code)
        info = new("VkShaderModuleCreateInfo", codeSize=len(code), pCode=words)
        module = create("VkShaderModule", vk.vkCreateShaderModule, self._device, info)
        owner.callback(vk.vkDestroyShaderModule, self._device, module, vk.ffi.NULL)
        specialization = new(
            "VkSpecializationInfo",
            mapEntryCount=len(values),
            pMapEntries=[(number, 4 * index, 4) for index, number in enumerate(values)],
            dataSize=4 * len(values),
            pData=vk.ffi.new("uint32_t[]", [int(value) for value in values.values()]),
        )
        stage = {
            "comp": vk.VK_SHADER_STAGE_COMPUTE_BIT,
            "vert": vk.VK_SHADER_STAGE_VERTEX_BIT,
            "frag": vk.VK_SHADER_STAGE_FRAGMENT_BIT,
            "task": vk.VK_SHADER_STAGE_TASK_BIT_EXT,
            "mesh": vk.VK_SHADER_STAGE_MESH_BIT_EXT,
            "rgen": vk.VK_SHADER_STAGE_RAYGEN_BIT_KHR,
            "rmiss": vk.VK_SHADER_STAGE_MISS_BIT_KHR,
            "rchit": vk.VK_SHADER_STAGE_CLOSEST_HIT_BIT_KHR,
            "rahit": vk.VK_SHADER_STAGE_ANY_HIT_BIT_KHR,
            "rint": vk.VK_SHADER_STAGE_INTERSECTION_BIT_KHR,
        }[shader.split(".")[1]]
        return new(
            "VkPipelineShaderStageCreateInfo",
            stage=stage,
            module=module,
            pName="main",
            pSpecializationInfo=specialization,
        )

    def _make_layout(self) -> None:
        self.uniform_set, uniforms = self._make_set(
            vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, [1, 1], bindless=False
        )
        self.texture_set, textures = self._make_set(
            vk.VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER,
            [self._adapter.report.max_textures],
            bindless=True,
        )
        info = new(
            "VkPipelineLayoutCreateInfo",
            setLayoutCount=2,
            pSetLayouts=[uniforms, textures],
            pushConstantRangeCount=1,
            pPushConstantRanges=[(vk.VK_SHADER_STAGE_ALL, 0, PUSH_BYTES)],
        )
        self.layout = self._own("PipelineLayout", vk.vkCreatePipelineLayout, info)

    def _make_set(self, kind: int, counts: list[int], *, bindless: bool) -> tuple[Handle, Handle]:
        """A descriptor set and its layout, with a binding for each count."""
        binding_flags = bindless * (
            vk.VK_DESCRIPTOR_BINDING_PARTIALLY_BOUND_BIT
            | vk.VK_DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT
        )
        info = new(
            "VkDescriptorSetLayoutCreateInfo",
            pNext=new(
                "VkDescriptorSetLayoutBindingFlagsCreateInfo",
                bindingCount=len(counts),
                pBindingFlags=[binding_flags] * len(counts),
            ),
            flags=bindless * vk.VK_DESCRIPTOR_SET_LAYOUT_CREATE_UPDATE_AFTER_BIND_POOL_BIT,
            bindingCount=len(counts),
            pBindings=[(index, kind, n, vk.VK_SHADER_STAGE_ALL) for index, n in enumerate(counts)],
        )
        layout = self._own("DescriptorSetLayout", vk.vkCreateDescriptorSetLayout, info)
        info = new(
            "VkDescriptorPoolCreateInfo",
            flags=bindless * vk.VK_DESCRIPTOR_POOL_CREATE_UPDATE_AFTER_BIND_BIT,
            maxSets=1,
            poolSizeCount=1,
            pPoolSizes=[(kind, sum(counts))],
        )
        info = new(
            "VkDescriptorSetAllocateInfo",
            descriptorPool=self._own("DescriptorPool", vk.vkCreateDescriptorPool, info),
            descriptorSetCount=1,
            pSetLayouts=[layout],
        )
        made = vk.ffi.new("VkDescriptorSet*")
        check(vk.vkAllocateDescriptorSets(self._device, info, made), "allocate descriptors")
        return made[0], layout


def _fixed_function_state() -> dict[str, Handle]:
    return {
        "pNext": new("VkPipelineRenderingCreateInfo"),
        "pVertexInputState": new("VkPipelineVertexInputStateCreateInfo"),
        "pInputAssemblyState": new(
            "VkPipelineInputAssemblyStateCreateInfo",
            topology=vk.VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST,
        ),
        "pViewportState": new("VkPipelineViewportStateCreateInfo", viewportCount=1, scissorCount=1),
        "pRasterizationState": new("VkPipelineRasterizationStateCreateInfo", lineWidth=1.0),
        "pMultisampleState": new(
            "VkPipelineMultisampleStateCreateInfo", rasterizationSamples=vk.VK_SAMPLE_COUNT_1_BIT
        ),
        "pDynamicState": new(
            "VkPipelineDynamicStateCreateInfo",
            dynamicStateCount=2,
            pDynamicStates=[vk.VK_DYNAMIC_STATE_VIEWPORT, vk.VK_DYNAMIC_STATE_SCISSOR],
        ),
    }
