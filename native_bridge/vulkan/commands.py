"""The command stream that passes record into.

Steps are plain values, so the queue can tell that a frame repeats the last one and submit its
command buffer again. What changes from frame to frame belongs in uniforms, not push constants.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import LimitError
from .api import Handle, new, vk
from .memory import ALIGNMENT, Buffer
from .pace import Load
from .pipelines import Pipeline, Pipelines

Step = tuple[Any, ...]  # a function, and its arguments after the command buffer
Uniforms = tuple[int, int]  # from Commands.uniforms(), for bindings 0 and 1
Rectangle = tuple[int, int, int, int]  # x, y, width and height
Tick = Callable[[], None]  # called between submissions, and raises to cancel
# Workgroups: their number for a list, a count per axis, or a buffer and the offset of such counts
Groups = int | tuple[int, int, int] | tuple[Buffer, int]
Record = NDArray[np.void] | np.void

# What runs on one side of a barrier. An enum's operators would double the cost of recording.
COMPUTE, INDIRECT, OTHER, HOST = 1, 2, 4, 8


class Target(NamedTuple):
    """Where one submission finds its uniforms, and leaves its timestamps."""

    first_uniform: int
    queries: Handle


@dataclass(frozen=True, eq=False)
class Recording:
    """The start of a stream, to begin a later one with. It compares by identity, which is quick."""

    steps: list[Step]
    tail: list[Step]  # from the last barrier on, which the commands that follow still change
    since_barrier: int
    uniform_data: bytes
    stages: list[str]


class Commands:
    """Each command waits for all before it, unless the last one was marked `overlap`."""

    def __init__(
        self,
        pipelines: Pipelines,
        max_groups: int,
        send: "Callable[[Commands], None]",
        timed: bool,
        tick: Tick,
    ) -> None:
        self.max_groups = max_groups  # along any axis of a dispatch
        self._pipelines, self._send, self.timed, self.tick = pipelines, send, timed, tick
        self.uniform_data = bytearray()
        self.ms: dict[str, float] = {}  # each stage's time on the device, once it has run
        self._stage = ""
        self.restart()

    def restart(self) -> None:
        """Forgets what was submitted. Uniforms, and the stage being timed, carry on."""
        self.steps: list[Step] = []
        self.stages: list[str] = []
        self.callbacks: list[Callable[[], None]] = []
        self.repeatable = True
        self._barrier: int | None = None  # the last one's place among the steps
        self._since_barrier = 0

    def split(self) -> None:
        """Ends a submission, so that none nears a driver's watchdog. Cancelling raises here."""
        self._send(self)
        self.tick()

    def when_done(self, callback: Callable[[], None]) -> None:
        """Calls it once all that is recorded so far has run, under the device's lock."""
        self.callbacks.append(callback)

    @property
    def is_empty(self) -> bool:
        return not (self.steps or self.uniform_data)

    def recording(self) -> Recording:
        """All that was recorded since the stream was empty. It must not have been split."""
        last = self._barrier or 0
        parts = self.steps[:last], self.steps[last:]
        return Recording(*parts, self._since_barrier, bytes(self.uniform_data), self.stages.copy())

    def replay(self, recording: Recording) -> None:
        """Starts an empty stream, far faster than recording it again would."""
        self.steps = [(_replay, recording), *recording.tail]
        self._barrier = 1 if recording.steps else None
        self._since_barrier = recording.since_barrier
        self.uniform_data += recording.uniform_data
        self.stages = recording.stages.copy()
        self._stage = self.stages[-1] if self.stages else ""

    def uniforms(self, record: Record | bytes) -> int:
        """Stores a uniform block as it is now, and returns the offset that names it."""
        offset = len(self.uniform_data)
        self.uniform_data += record if isinstance(record, bytes) else record.tobytes()
        self.uniform_data += bytes(-len(self.uniform_data) % ALIGNMENT)
        return offset

    def stage(self, name: str) -> None:
        """Times the commands from here to the next stage under this name."""
        self._stage = name
        self._start_stage()

    def dispatch(
        self,
        pipeline: Pipeline,
        groups: Groups,
        uniforms: Uniforms = (0, 0),
        push: bytes = b"",
        *,
        overlap: bool = False,
    ) -> None:
        self.bind(pipeline, uniforms, push)
        if not isinstance(groups, tuple):
            groups = self.in_rows(groups)
        if len(groups) == 2:
            buffer, offset = groups
            step = vk.vkCmdDispatchIndirect, buffer.block.handle, buffer.offset + offset
            self._add(overlap, *step, work=COMPUTE | INDIRECT)
        elif max(groups) > self.max_groups:
            raise LimitError(
                f"A pass needs {groups} workgroups, and this device allows {self.max_groups:,}."
            )
        else:
            self._add(overlap, vk.vkCmdDispatch, *groups, work=COMPUTE)

    def in_rows(self, groups: int) -> tuple[int, int, int]:
        """As few rows as hold so many workgroups: see GROUP_INDEX in common.glsl."""
        rows = max(-(-groups // self.max_groups), 1)
        return -(-groups // rows), rows, 1

    def bind(self, pipeline: Pipeline, uniforms: Uniforms, push: bytes = b"") -> None:
        if not self.steps:
            self._start_stage()
        self.steps.append((_bind, self._pipelines, pipeline, uniforms, push))

    def begin_drawing(
        self, area: Rectangle, viewport: Rectangle, depth: Handle | None = None
    ) -> None:
        """The viewport may be larger than the area. `depth` is a VkRenderingAttachmentInfo."""
        self.steps.append((_begin_drawing, area, viewport, depth))

    def draw(self, function: Any, arguments: Buffer, offset: int) -> None:
        """One indirect draw, by vkCmdDrawIndirect or a function like it."""
        self.steps.append((function, arguments.block.handle, arguments.offset + offset, 1, 0))

    def end_drawing(self) -> None:
        self._add(False, vk.vkCmdEndRendering)

    def fill(self, buffer: Buffer, word: int, size: int = 0, *, overlap: bool = False) -> None:
        handle = buffer.block.handle
        self._add(overlap, vk.vkCmdFillBuffer, handle, buffer.offset, size or buffer.size, word)

    def copy(
        self, source: Buffer, target: Buffer, size: int = -1, *, overlap: bool = False
    ) -> None:
        region = (source.offset, target.offset, source.size if size < 0 else size)
        self._add(overlap, copy_regions, source.block.handle, target.block.handle, (region,))

    def launch(self, function: Any, *arguments: Any, overlap: bool = False) -> None:
        """Traces rays with the pipeline that is bound, by vkCmdTraceRaysIndirectKHR."""
        self._add(overlap, function, *arguments)

    def call(self, function: Callable[..., None], *arguments: Any) -> None:
        """Any other command, called with the command buffer first. It is recorded afresh."""
        self.repeatable = False
        self._add(False, function, *arguments)

    def _start_stage(self) -> None:
        if self.timed and self._stage and self.stages[-1:] != [self._stage]:
            self.steps.append((timestamp, len(self.stages)))
            self.stages.append(self._stage)

    def _add(self, overlap: bool, *step: Any, work: int = OTHER) -> None:
        self._since_barrier |= work
        if self._barrier is not None:
            self.steps[self._barrier] = (*self.steps[self._barrier][:2], self._since_barrier)
        self.steps.append(step)
        if not overlap:
            self._barrier = len(self.steps)
            self.steps.append((barrier, self._since_barrier, 0))
            self._since_barrier = 0


def record_steps(buffer: Handle, steps: list[Step], target: Target) -> None:
    for function, *arguments in steps:
        if function is _bind or function is _replay or function is timestamp:
            arguments.append(target)
        function(buffer, *arguments)


def each_command(steps: list[Step]) -> list[list[Step]]:
    """The steps, cut at every barrier. No part depends on what another has bound."""
    parts: list[list[Step]] = [[]]
    for step in [*steps[0][1].steps, *steps[1:]] if steps[0][0] is _replay else steps:
        parts[-1].append(step)
        if step[0] is barrier:
            parts.append([])
    return [part for part in parts if part]


def pipelines_of(steps: list[Step]) -> list[Pipeline]:
    """Without those of a replayed recording, which has been submitted before."""
    return [step[2] for step in steps if step[0] is _bind]


def load_of(steps: list[Step]) -> Load | None:
    return next((step[2].load for step in reversed(steps) if step[0] is _bind), None)


def _replay(buffer: Handle, recording: Recording, target: Target) -> None:
    record_steps(buffer, recording.steps, target)


def timestamp(buffer: Handle, index: int, target: Target) -> None:
    vk.vkCmdWriteTimestamp2(buffer, vk.VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT, target.queries, index)


def barrier(buffer: Handle, before: int = OTHER, after: int = OTHER) -> None:
    if after:
        vk.vkCmdPipelineBarrier2(buffer, _dependency(before, after))


@cache
def _dependency(before: int, after: int) -> Handle:
    """Between compute passes it names only them, which saves a GPU 3 of its 5 microseconds."""
    if (before | after) & OTHER:
        source = vk.VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT
        target = source | vk.VK_PIPELINE_STAGE_2_HOST_BIT * bool(after & HOST)
        written, read = vk.VK_ACCESS_2_MEMORY_WRITE_BIT, vk.VK_ACCESS_2_MEMORY_READ_BIT
    else:
        source = target = vk.VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT
        written, read = vk.VK_ACCESS_2_SHADER_WRITE_BIT, vk.VK_ACCESS_2_SHADER_READ_BIT
        if after & INDIRECT:
            target |= vk.VK_PIPELINE_STAGE_2_DRAW_INDIRECT_BIT
            read |= vk.VK_ACCESS_2_INDIRECT_COMMAND_READ_BIT
    memory = new(
        "VkMemoryBarrier2",
        srcStageMask=source,
        srcAccessMask=written,
        dstStageMask=target,
        dstAccessMask=read | written,
    )
    return new("VkDependencyInfo", memoryBarrierCount=1, pMemoryBarriers=memory)


def copy_regions(
    buffer: Handle, source: Handle, target: Handle, regions: tuple[tuple[int, int, int], ...]
) -> None:
    """Each region is a source offset, a target offset and a size."""
    vk.vkCmdCopyBuffer(buffer, source, target, len(regions), vk.ffi.new("VkBufferCopy[]", regions))


def _bind(
    buffer: Handle,
    shared: Pipelines,
    pipeline: Pipeline,
    uniforms: Uniforms,
    push: bytes,
    target: Target,
) -> None:
    vk.vkCmdBindPipeline(buffer, pipeline.bind_point, pipeline.handle)
    offsets = [target.first_uniform + offset for offset in uniforms]
    sets = [shared.uniform_set, shared.texture_set]
    vk.vkCmdBindDescriptorSets(buffer, pipeline.bind_point, shared.layout, 0, 2, sets, 2, offsets)
    if push:
        vk.vkCmdPushConstants(buffer, shared.layout, vk.VK_SHADER_STAGE_ALL, 0, len(push), push)


def _begin_drawing(
    buffer: Handle, drawn: Rectangle, viewport: Rectangle, depth: Handle | None
) -> None:
    area = new("VkRect2D", offset=drawn[:2], extent=drawn[2:])
    depth = depth or vk.ffi.NULL
    info = new("VkRenderingInfo", renderArea=area, layerCount=1, pDepthAttachment=depth)
    vk.vkCmdBeginRendering(buffer, info)
    vk.vkCmdSetViewport(buffer, 0, 1, vk.ffi.new("VkViewport*", (*viewport, 0.0, 1.0)))
    vk.vkCmdSetScissor(buffer, 0, 1, area)
