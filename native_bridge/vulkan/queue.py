"""Submits command streams, of which two may be in flight, and learns when each has run."""

from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from time import perf_counter

from .adapters import Adapter
from .api import Handle, check, create, new, vk
from .commands import (
    HOST,
    OTHER,
    Commands,
    Step,
    Target,
    barrier,
    each_command,
    load_of,
    record_steps,
    timestamp,
)
from .memory import Allocator, Closing
from .pace import Pace
from .pipelines import UNIFORM_BLOCK_BYTES, Pipelines

IN_FLIGHT = 2  # slots, of which a submission takes the first unless that is running
MAX_STAGES = 1024
UNIFORM_BYTES = 1 << 19  # of one stream
REMEMBERED = 32  # command buffers that a slot keeps, for frames that repeat
_FOREVER = 2**64 - 1


def _fence(device: Handle, owner: ExitStack) -> Handle:
    """An array of one."""
    fence = create("VkFence", vk.vkCreateFence, device, new("VkFenceCreateInfo"))
    owner.callback(vk.vkDestroyFence, device, fence, vk.ffi.NULL)
    return vk.ffi.new("VkFence[]", [fence])


class _Slot:
    """What one submission needs for itself until it has run."""

    def __init__(self, device: Handle, first_uniform: int, owner: ExitStack) -> None:
        # Two take turns, so that one is reset while the device works and the host only waits.
        self.fences, self.spare_fences = (_fence(device, owner) for _ in range(2))
        kind = vk.VK_QUERY_TYPE_TIMESTAMP
        info = new("VkQueryPoolCreateInfo", queryType=kind, queryCount=MAX_STAGES)
        queries = create("VkQueryPool", vk.vkCreateQueryPool, device, info)
        owner.callback(vk.vkDestroyQueryPool, device, queries, vk.ffi.NULL)
        self.target = Target(first_uniform, queries)
        self.recorded: dict[tuple[Step, ...] | None, Handle] = {}  # None is the one used once
        self.generation = 0  # the allocator's, when those were recorded
        self.started = 0.0  # when the device came to it, as far as the host can tell
        self.stages: list[str] = []
        self.ms: dict[str, float] = {}
        self.callbacks: list[Callable[[], None]] = []


class Queue(Closing):
    def __init__(
        self,
        adapter: Adapter,
        device: Handle,
        allocator: Allocator,
        pipelines: Pipelines,
        pace: Pace,
    ) -> None:
        self._device, self._allocator, self._pace = device, allocator, pace
        self._polling_seconds = adapter.profile.polling_seconds
        made = vk.ffi.new("VkQueue*")
        vk.vkGetDeviceQueue(device, adapter.queue_family, 0, made)
        self._queue = made[0]
        self._ticks = vk.ffi.new("uint64_t[]", MAX_STAGES)
        self._tick_mask = (1 << adapter.timestamp_bits) - 1
        self._tick_ms = adapter.limits.timestampPeriod / 1e6
        self._running: deque[_Slot] = deque()  # oldest first
        with ExitStack() as stack:
            info = new("VkCommandPoolCreateInfo", queueFamilyIndex=adapter.queue_family)
            self._pool = create("VkCommandPool", vk.vkCreateCommandPool, device, info)
            stack.callback(vk.vkDestroyCommandPool, device, self._pool, vk.ffi.NULL)
            self._slots = [_Slot(device, n * UNIFORM_BYTES, stack) for n in range(IN_FLIGHT)]
            # Written in place. A copy before each frame would cost a GPU 8 microseconds.
            size = IN_FLIGHT * UNIFORM_BYTES + UNIFORM_BLOCK_BYTES
            self._uniforms = stack.enter_context(allocator.buffer(size, "mapped"))
            self._stack = stack.pop_all()
        self._uniform_bytes = self._uniforms.array().data
        self._bind_uniforms(pipelines.uniform_set)

    @property
    def is_idle(self) -> bool:
        return not self._running

    def submit(self, commands: Commands) -> None:
        """Takes the steps recorded so far. It waits only while IN_FLIGHT others are running."""
        if len(self._running) == IN_FLIGHT:
            self._retire_oldest()
        slot = self._slots[self._slots[0] in self._running]
        start, data = slot.target.first_uniform, commands.uniform_data
        assert len(data) <= UNIFORM_BYTES
        self._uniform_bytes[start : start + len(data)] = data
        if commands.stages:
            vk.vkResetQueryPool(self._device, slot.target.queries, 0, len(commands.stages) + 1)
        if self._pace.is_careful:
            self._run_singly(slot, commands)
        else:
            self._start(slot, self._recorded(slot, commands))
        slot.stages, slot.ms, slot.callbacks = commands.stages, commands.ms, commands.callbacks
        self._running.append(slot)

    def when_done(self, callback: Callable[[], None]) -> None:
        """Calls it once all that is submitted has run, which may be at once."""
        if self._running:
            self._running[-1].callbacks.append(callback)
        else:
            callback()

    def finish(self) -> None:
        while self._running:
            self._retire_oldest()

    def abandon(self) -> None:
        """Waits as far as the device still answers, and drops the callbacks."""
        vk.vkQueueWaitIdle(self._queue)
        self._running.clear()
        for slot in self._slots:
            slot.callbacks = []

    def close(self) -> None:
        self._slots.clear()
        self._stack.close()

    def _start(self, slot: _Slot, submission: Handle) -> None:
        slot.started = perf_counter()
        check(vk.vkQueueSubmit(self._queue, 1, submission, slot.spare_fences[0]), "submit work")
        slot.fences, slot.spare_fences = slot.spare_fences, slot.fences
        check(vk.vkResetFences(self._device, 1, slot.spare_fences), "reset a fence")

    def _wait(self, slot: _Slot) -> bool:
        """Returns whether it had to, and so knows when the work ended."""
        end, waited, fence = perf_counter() + self._polling_seconds, False, slot.fences[0]
        while (status := vk.vkGetFenceStatus(self._device, fence)) > 0:
            waited = True
            if perf_counter() > end:
                status = vk.vkWaitForFences(self._device, 1, slot.fences, True, _FOREVER)
                break
        check(status, "finish its work")
        return waited

    def _run_singly(self, slot: _Slot, commands: Commands) -> None:
        """Each command as a submission of its own, which starts the driver's watchdog afresh."""
        for earlier in self._running:
            self._wait(earlier)
        parts, seconds = each_command(commands.steps), []
        for part in parts:
            stages = len(commands.stages) if part is parts[-1] else 0
            submission = self._record(part, stages, slot.target)
            self._start(slot, submission)
            self._wait(slot)
            seconds.append(perf_counter() - slot.started)
            self._free(submission)
        self._pace.observe(sum(seconds), zip(map(load_of, parts), seconds, strict=True))

    def _retire_oldest(self) -> None:
        slot = self._running[0]
        if self._wait(slot):
            now = perf_counter()
            self._pace.observe(now - slot.started)
            self._running[-1].started = now
        self._running.popleft()
        if slot.stages:
            self._add_times(slot)
        callbacks, slot.callbacks = slot.callbacks, []
        for callback in callbacks:
            callback()

    def _recorded(self, slot: _Slot, commands: Commands) -> Handle:
        """The VkSubmitInfo of the steps, which an earlier frame may have recorded."""
        recorded = slot.recorded
        if slot.generation != self._allocator.generation:
            slot.generation = self._allocator.generation
            while recorded:
                self._free(recorded.popitem()[1])
        if None in recorded:
            self._free(recorded.pop(None))
        key = tuple(commands.steps) if commands.repeatable else None
        submission = recorded.get(key)
        if submission is None:
            if len(recorded) == REMEMBERED:
                self._free(recorded.pop(next(iter(recorded))))
            submission = recorded[key] = self._record(
                commands.steps, len(commands.stages), slot.target
            )
        return submission

    def _record(self, steps: list[Step], stages: int, target: Target) -> Handle:
        made = vk.ffi.new("VkCommandBuffer[1]")
        info = new("VkCommandBufferAllocateInfo", commandPool=self._pool, commandBufferCount=1)
        check(vk.vkAllocateCommandBuffers(self._device, info, made), "allocate commands")
        buffer = made[0]
        check(vk.vkBeginCommandBuffer(buffer, new("VkCommandBufferBeginInfo")), "record commands")
        record_steps(buffer, steps, target)
        if stages:
            timestamp(buffer, stages, target)
        barrier(buffer, after=OTHER | HOST)  # which also orders it before the next submission
        check(vk.vkEndCommandBuffer(buffer), "record commands")
        return new("VkSubmitInfo", commandBufferCount=1, pCommandBuffers=made)

    def _free(self, submission: Handle) -> None:
        vk.vkFreeCommandBuffers(self._device, self._pool, 1, submission.pCommandBuffers)

    def _add_times(self, slot: _Slot) -> None:
        count, ms = len(slot.stages) + 1, slot.ms
        flags = vk.VK_QUERY_RESULT_64_BIT | vk.VK_QUERY_RESULT_WAIT_BIT
        result = vk.vkGetQueryPoolResults(
            self._device, slot.target.queries, 0, count, 8 * count, self._ticks, 8, flags
        )
        check(result, "read timestamps")
        start, *ends = vk.ffi.unpack(self._ticks, count)
        for name, end in zip(slot.stages, ends, strict=True):
            ms[name] = ms.get(name, 0.0) + (end - start & self._tick_mask) * self._tick_ms
            start = end

    def _bind_uniforms(self, uniform_set: Handle) -> None:
        block = (self._uniforms.block.handle, self._uniforms.offset, UNIFORM_BLOCK_BYTES)
        write = new(
            "VkWriteDescriptorSet",
            dstSet=uniform_set,
            descriptorCount=2,  # runs on from binding 0 into binding 1
            descriptorType=vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC,
            pBufferInfo=[block, block],
        )
        vk.vkUpdateDescriptorSets(self._device, 1, write, 0, vk.ffi.NULL)
