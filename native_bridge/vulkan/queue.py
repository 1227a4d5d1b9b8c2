"""Records, submits and waits. Nothing is in flight between calls, so anything may be freed."""

from contextlib import ExitStack
from time import perf_counter

from ..errors import OutOfMemoryError
from .adapters import Adapter
from .api import Handle, check, create, new, vk
from .commands import HOST, OTHER, Commands, Step, barrier, timestamp
from .memory import Allocator, Buffer, Closing
from .pipelines import UNIFORM_BLOCK_BYTES, Pipelines

MAX_STAGES = 1024
UNIFORM_BYTES = 1 << 19
REMEMBERED = 32  # command buffers kept for frames that repeat
_FOREVER = 2**64 - 1


class Queue(Closing):
    def __init__(
        self, adapter: Adapter, device: Handle, allocator: Allocator, pipelines: Pipelines
    ) -> None:
        self._device, self._allocator = device, allocator
        self._recorded: dict[tuple[int, tuple[Step, ...]], Handle] = {}
        self._polling_seconds = adapter.profile.polling_seconds
        self._generation = allocator.generation
        made = vk.ffi.new("VkQueue*")
        vk.vkGetDeviceQueue(device, adapter.queue_family, 0, made)
        self._queue = made[0]
        self._ticks = vk.ffi.new("uint64_t[]", MAX_STAGES)
        self._tick_mask = (1 << adapter.timestamp_bits) - 1
        self._tick_ms = adapter.limits.timestampPeriod / 1e6
        with ExitStack() as stack:
            info = new("VkCommandPoolCreateInfo", queueFamilyIndex=adapter.queue_family)
            self._pool = create("VkCommandPool", vk.vkCreateCommandPool, device, info)
            stack.callback(vk.vkDestroyCommandPool, device, self._pool, vk.ffi.NULL)
            self._fence = create("VkFence", vk.vkCreateFence, device, new("VkFenceCreateInfo"))
            stack.callback(vk.vkDestroyFence, device, self._fence, vk.ffi.NULL)
            kind = vk.VK_QUERY_TYPE_TIMESTAMP
            info = new("VkQueryPoolCreateInfo", queryType=kind, queryCount=MAX_STAGES)
            self._queries = create("VkQueryPool", vk.vkCreateQueryPool, device, info)
            stack.callback(vk.vkDestroyQueryPool, device, self._queries, vk.ffi.NULL)
            self._uniforms = stack.enter_context(_uniform_buffer(allocator))
            self._stack = stack.pop_all()
        self._fences = vk.ffi.new("VkFence[]", [self._fence])
        self._uniform_bytes = self._uniforms.array(count=UNIFORM_BYTES).data
        self._bind_uniforms(pipelines.uniform_set)

    def submit(self, commands: Commands, ms: dict[str, float]) -> None:
        """Runs the commands to their end, and adds each stage's device milliseconds to `ms`.

        They may be submitted again, with other uniform data but no further steps.
        """
        self._uniform_bytes[: len(commands.uniform_data)] = commands.uniform_data
        if commands.stages:
            vk.vkResetQueryPool(self._device, self._queries, 0, len(commands.stages) + 1)
        if self._generation != self._allocator.generation:
            self._generation = self._allocator.generation
            while self._recorded:
                self._free(self._recorded.popitem()[1])
        if not commands.repeatable:
            submission = self._record(commands)
            try:
                self._run(submission)
            finally:
                self._free(submission)
        else:
            if commands.submission is None or not commands.submission.commandBufferCount:
                commands.submission = self._remembered(commands)
            self._run(commands.submission)
        if commands.stages:
            self._add_times(commands.stages, ms)

    def close(self) -> None:
        self._recorded.clear()
        self._stack.close()

    def _remembered(self, commands: Commands) -> Handle:
        key = len(commands.uniform_data), tuple(commands.steps)
        if key not in self._recorded:
            if len(self._recorded) == REMEMBERED:
                self._free(self._recorded.pop(next(iter(self._recorded))))
            self._recorded[key] = self._record(commands)
        return self._recorded[key]

    def _run(self, submission: Handle) -> None:
        device, fence, fences = self._device, self._fence, self._fences
        check(vk.vkQueueSubmit(self._queue, 1, submission, fence), "submit work")
        # Waking from a blocking wait takes 0.1 ms, which is most of a short frame on a GPU.
        end = perf_counter() + self._polling_seconds
        while (status := vk.vkGetFenceStatus(device, fence)) > 0:
            if perf_counter() > end:
                status = vk.vkWaitForFences(device, 1, fences, True, _FOREVER)
                break
        check(status, "finish its work")
        check(vk.vkResetFences(device, 1, fences), "reset a fence")

    def _record(self, commands: Commands) -> Handle:
        made = vk.ffi.new("VkCommandBuffer[1]")
        info = new("VkCommandBufferAllocateInfo", commandPool=self._pool, commandBufferCount=1)
        check(vk.vkAllocateCommandBuffers(self._device, info, made), "allocate commands")
        buffer = made[0]
        check(vk.vkBeginCommandBuffer(buffer, new("VkCommandBufferBeginInfo")), "record commands")
        for function, *arguments in commands.steps:
            if function is timestamp:
                arguments.append(self._queries)
            function(buffer, *arguments)
        if commands.stages:
            timestamp(buffer, len(commands.stages), self._queries)
        barrier(buffer, after=OTHER | HOST)
        check(vk.vkEndCommandBuffer(buffer), "record commands")
        return new("VkSubmitInfo", commandBufferCount=1, pCommandBuffers=made)

    def _free(self, submission: Handle) -> None:
        vk.vkFreeCommandBuffers(self._device, self._pool, 1, submission.pCommandBuffers)
        submission.commandBufferCount = 0  # tells Commands that still hold it

    def _add_times(self, stages: list[str], ms: dict[str, float]) -> None:
        count = len(stages) + 1
        flags = vk.VK_QUERY_RESULT_64_BIT | vk.VK_QUERY_RESULT_WAIT_BIT
        result = vk.vkGetQueryPoolResults(
            self._device, self._queries, 0, count, 8 * count, self._ticks, 8, flags
        )
        check(result, "read timestamps")
        start, *ends = vk.ffi.unpack(self._ticks, count)
        for name, end in zip(stages, ends, strict=True):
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


def _uniform_buffer(allocator: Allocator) -> Buffer:
    """Written in place. A copy before each frame would cost a GPU 8 microseconds."""
    size = UNIFORM_BYTES + UNIFORM_BLOCK_BYTES
    try:
        return allocator.buffer(size, "mapped")
    except OutOfMemoryError:  # other programs may have used up the mappable part of the device
        return allocator.buffer(size, "upload")
