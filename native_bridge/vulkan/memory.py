"""Device memory, handed out as ranges of a few large buffers."""

from bisect import bisect
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from time import monotonic
from types import TracebackType
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..errors import OutOfMemoryError
from .adapters import Adapter
from .api import Handle, check, create, new, vk
from .heaps import Kind as Kind

# Drivers allow as few as 4,096 allocations, so small buffers share blocks that grow with use.
BLOCK_BYTES = 4 << 20, 256 << 20
_BUDGET_SECONDS = 0.5  # between questions to the driver, which may take a millisecond
ALIGNMENT = 256  # the most that any device asks of a uniform buffer's offset
SLACK = 1024  # lavapipe may read an element past the end of an array: see common.glsl


class Closing:
    """A context manager for anything with close()."""

    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()


class Block:
    """One VkBuffer with its own memory, and the ranges of it that are free."""

    def __init__(self, allocator: "Allocator", size: int, kind: Kind) -> None:
        device = allocator.device
        self.size, self.kind = size, kind
        self.free = [(0, size)]  # sorted (start, end)
        self.mapped: NDArray[np.uint8] | None = None
        usage = (
            vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT
            | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
            | vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
            | vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
            | vk.VK_BUFFER_USAGE_INDEX_BUFFER_BIT
            | vk.VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT
            | vk.VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT
        ) | allocator.serves_ray_tracing * (
            vk.VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_STORAGE_BIT_KHR
            | vk.VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_BIT_KHR
            | vk.VK_BUFFER_USAGE_SHADER_BINDING_TABLE_BIT_KHR
        )
        with ExitStack() as stack:
            info = new("VkBufferCreateInfo", size=size + SLACK, usage=usage)
            self.handle = create("VkBuffer", vk.vkCreateBuffer, device, info)
            stack.callback(vk.vkDestroyBuffer, device, self.handle, vk.ffi.NULL)
            needs = new("VkMemoryRequirements")
            vk.vkGetBufferMemoryRequirements(device, self.handle, needs)
            memory = allocator.allocate(needs, kind, stack)
            check(vk.vkBindBufferMemory(device, self.handle, memory, 0), "bind a buffer")
            where = new("VkBufferDeviceAddressInfo", buffer=self.handle)
            self.address = int(vk.vkGetBufferDeviceAddress(device, where))
            if kind != "device" or allocator.unified:
                pointer = vk.ffi.new("void**")
                check(vk.vkMapMemory(device, memory, 0, size, 0, pointer), "map memory")
                self.mapped = np.frombuffer(vk.ffi.buffer(pointer[0], size), np.uint8)
            self.resources = stack.pop_all()

    def take(self, size: int) -> int | None:
        for index, (start, end) in enumerate(self.free):
            if end - start >= size:
                self.free[index : index + 1] = [(start + size, end)] if end - start > size else []
                return start
        return None

    def give_back(self, start: int, end: int) -> None:
        low = high = bisect(self.free, (start, end))
        if low > 0 and self.free[low - 1][1] == start:
            low -= 1
            start = self.free[low][0]
        if high < len(self.free) and self.free[high][0] == end:
            end = self.free[high][1]
            high += 1
        self.free[low:high] = [(start, end)]


class Buffer(Closing):
    """A range of a block. Its contents start undefined."""

    __slots__ = ("_released", "address", "block", "offset", "size", "when_freed")

    def __init__(self, released: "deque[Buffer]", block: Block, offset: int, size: int) -> None:
        self._released: deque[Buffer] | None = released
        self.block, self.offset, self.size = block, offset, size
        self.address = block.address + offset
        self.when_freed: Callable[[], None] | None = None  # destroys what was made in it

    def array(self, dtype: DTypeLike = np.uint8, count: int = -1) -> NDArray[Any]:
        """A view of an upload or readback buffer. It must not be touched after close()."""
        assert self.block.mapped is not None
        data = self.block.mapped[self.offset : self.offset + self.size]
        return np.frombuffer(data, dtype, count)

    def close(self) -> None:
        """Safe from any thread and from a finalizer: the allocator takes it back later."""
        if self._released is not None:
            self._released.append(self)
            self._released = None


class Allocator(Closing):
    def __init__(self, adapter: Adapter, device: Handle, budget: int) -> None:
        self.device = device
        self._heaps, self._users_budget = adapter.heaps(), budget
        self._granted, self._asked_at = self._heaps.granted(), monotonic()
        self.held = 0  # bytes of device-local memory
        self.generation = 0  # changes when a VkBuffer dies, which voids recorded commands
        self.max_buffer = adapter.max_allocation - 64 * SLACK
        self.unified = adapter.profile.is_cpu
        self.serves_ray_tracing = adapter.report.ray_tracing
        self.blocks: list[Block] = []
        self._released: deque[Buffer] = deque()

    @property
    def budget(self) -> int:
        """The most device memory to hold: what the driver grants, unless the user allows less."""
        if monotonic() - self._asked_at > _BUDGET_SECONDS:
            self._granted, self._asked_at = self._heaps.granted(), monotonic()
        return min(self._users_budget or self._granted, self._granted)

    @budget.setter
    def budget(self, users_budget: int) -> None:
        self._users_budget = users_budget

    @property
    def has_released(self) -> bool:
        return bool(self._released)

    def buffer(self, size: int, kind: Kind = "device") -> Buffer:
        size = max(size, 1)
        padded = _padded(size)
        if padded > self.max_buffer:
            raise OutOfMemoryError(
                f"The scene needs one buffer of {_megabytes(size)}, "
                f"and this device's limit is {_megabytes(self.max_buffer)}."
            )
        block_size = _padded(min(max(self.held // 16, BLOCK_BYTES[0]), BLOCK_BYTES[1]))
        shares = padded <= block_size // 4
        for block in reversed(self.blocks if shares else []):
            if block.kind == kind and (offset := block.take(padded)) is not None:
                return Buffer(self._released, block, offset, size)
        try:
            block = Block(self, block_size if shares else padded, kind)
        except OutOfMemoryError:
            if kind != "mapped":
                raise
            return self.buffer(size, "upload")  # the mappable part of a device may be small
        self.blocks.append(block)
        block.take(padded)
        return Buffer(self._released, block, 0, size)

    def allocate(self, needs: Handle, kind: Kind, owner: ExitStack) -> Handle:
        """Memory for VkMemoryRequirements, counted against the budget until `owner` closes."""
        counted = needs.size if kind == "device" else 0
        if counted and self.held + counted > self.budget:
            raise OutOfMemoryError(
                f"Out of device memory: {_megabytes(counted)} more are needed, with "
                f"{_megabytes(self.held)} held of a budget of {_megabytes(self.budget)}."
            )
        info = new(
            "VkMemoryAllocateInfo",
            pNext=new("VkMemoryAllocateFlagsInfo", flags=vk.VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT),
            allocationSize=needs.size,
        )
        made = vk.ffi.new("VkDeviceMemory*")
        types = self._heaps.types(needs.memoryTypeBits, kind, needs.size, unified=self.unified)
        for memory_type in types:
            info.memoryTypeIndex = memory_type
            if (result := vk.vkAllocateMemory(self.device, info, vk.ffi.NULL, made)) >= 0:
                break
        check(result, f"allocate {_megabytes(needs.size)}")
        self.held += counted
        self._heaps.count(memory_type, needs.size)
        owner.callback(self._heaps.count, memory_type, -needs.size)
        owner.callback(self._free, made[0], counted)
        return made[0]

    def _free(self, memory: Handle, counted: int) -> None:
        vk.vkFreeMemory(self.device, memory, vk.ffi.NULL)
        self.held -= counted

    def take_released(self) -> list[Buffer]:
        """The buffers closed since the last call. The device may still be using them."""
        return [self._released.popleft() for _ in range(len(self._released))]

    def collect(self, buffers: list[Buffer]) -> None:
        """Takes back closed buffers, and frees the blocks that they leave empty."""
        for buffer in buffers:
            if buffer.when_freed:
                buffer.when_freed()
            block = buffer.block
            block.give_back(buffer.offset, buffer.offset + _padded(buffer.size))
            if block.free == [(0, block.size)]:
                self.blocks.remove(block)
                self._destroy(block)

    def _destroy(self, block: Block) -> None:
        block.mapped = None
        block.resources.close()
        self.generation += 1

    def close(self) -> None:
        while self.blocks:
            self._destroy(self.blocks.pop())
        self._released = deque()


def _padded(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"
