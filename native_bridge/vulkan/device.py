"""An open device: the owner of everything made on it."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..errors import CancelledError, DeviceLostError, OutOfMemoryError, UnsupportedError
from .adapters import (
    RECONVERGENCE_EXTENSION,
    REQUIRED_FEATURES,
    Adapter,
    list_adapters,
    open_instance,
    validates,
)
from .api import Handle, create, extension_function, new, vk
from .commands import Commands, Tick, copy_regions, pipelines_of
from .memory import Allocator, Buffer, Closing, Kind
from .pace import Pace
from .pipelines import Pipelines
from .queue import Queue

STAGING_BYTES = 32 << 20
_COPIED_BYTES = 4 << 20  # by one thread at a time
_SPARE_ROOM = 1.25  # that a buffer may keep, so that a size that wavers costs no allocation
_POISONED_BYTES = 1 << 20
_RECONVERGENCE_FEATURES = 1000434000  # a VkStructureType

histories: dict[str, dict[str, Any]] = {}  # what was learnt of each device, by its name


class Device(Closing):
    """Threads that share a device hold its `lock` while they use it."""

    def __init__(self, name: str = "", memory_budget: int = 0) -> None:
        """`name` is part of a device's name, or its index in the survey. Empty picks the best."""
        self.lock = threading.RLock()
        self.mapping_lock = threading.Lock()  # keeps it open, for those that only read its memory
        self.usable = False  # false once lost or closed
        self._singletons: dict[Any, Any] = {}
        self._staging: Buffer | None = None
        self._poisons = validates()  # so that a shader that reads unwritten memory fails at once
        self._staged = 0
        self._writes: dict[Handle, list[tuple[int, int, int]]] = defaultdict(list)
        self._written_to: dict[Buffer, int] = {}  # where the writes that are not yet sent end
        self._stream: Commands | None = None
        with ExitStack() as stack:
            instance = stack.enter_context(open_instance())
            self.adapter = _choose(list_adapters(instance), name)
            self.report, self.limits = self.adapter.report, self.adapter.limits
            self.max_groups: int = min(self.limits.maxComputeWorkGroupCount)
            self.profile = self.adapter.profile
            self.history = histories.setdefault(self.report.name, {})  # it outlasts a reset
            self.pace: Pace = self.history.setdefault("pace", Pace(self.profile.submission_seconds))
            self.handle = _create_device(self.adapter)
            stack.callback(vk.vkDestroyDevice, self.handle, vk.ffi.NULL)
            self.memory = stack.enter_context(Allocator(self.adapter, self.handle, memory_budget))
            self.pipelines = stack.enter_context(Pipelines(self.adapter, self.handle))
            self._queue = stack.enter_context(
                Queue(self.adapter, self.handle, self.memory, self.pipelines, self.pace)
            )
            copiers = min(STAGING_BYTES // _COPIED_BYTES, os.process_cpu_count() or 1)
            self._copiers = stack.enter_context(ThreadPoolExecutor(copiers, "meshlet-copier"))
            self.draw_mesh_tasks = extension_function(instance, "vkCmdDrawMeshTasksIndirectEXT")
            self._stack = stack.pop_all()
        self.usable = True

    def singleton[T: Closing](self, factory: "Callable[[Device], T]") -> T:
        """The one `factory(device)` that all users of this device share. It closes with it."""
        if factory not in self._singletons:
            self._singletons[factory] = self._stack.enter_context(factory(self))
        return cast(T, self._singletons[factory])

    def buffer(self, size: int, kind: Kind = "device") -> Buffer:
        self.trim()
        try:
            buffer = self.memory.buffer(size, kind)
        except OutOfMemoryError:
            self.finish()  # closed buffers may be waiting for it
            buffer = self.memory.buffer(size, kind)
        if self._poisons and buffer.block.mapped is not None:
            buffer.array()[:_POISONED_BYTES] = 0xAB
        return buffer

    def upload(self, array: NDArray[Any], kind: Kind = "device") -> Buffer:
        with ExitStack() as stack:
            buffer = stack.enter_context(self.buffer(array.nbytes, kind))
            self._write(buffer, array, 0)
            stack.pop_all()
        return buffer

    def write(self, buffer: Buffer, array: NDArray[Any], offset: int = 0) -> None:
        """Takes effect after all that is recorded so far, and before all that follows."""
        if buffer.block.mapped is not None:
            self.finish()
        elif self._is_recording or offset < self._written_to.get(buffer, 0):
            self._send_recorded()
        self._write(buffer, array, offset)

    def read(self, buffer: Buffer, dtype: DTypeLike, count: int = -1) -> NDArray[Any]:
        """A copy of a buffer's contents, once all that is recorded has run."""
        if self.memory.unified:
            self.finish()
            return buffer.array(dtype, count).copy()
        size = buffer.size if count < 0 else count * np.dtype(dtype).itemsize
        with self.buffer(size, "readback") as host:
            commands = self.commands()
            commands.copy(buffer, host, host.size)
            self.submit(commands)
            return host.array(dtype, count).copy()

    def commands(self, *, timed: bool = True, tick: Tick = lambda: None) -> Commands:
        """For work outside a frame."""
        timed = timed and self.adapter.timestamp_bits > 0
        return Commands(self.pipelines, self.max_groups, self._send, timed, tick)

    @contextmanager
    def stream(self, *, timed: bool = True, tick: Tick = lambda: None) -> Iterator[Commands]:
        """A frame's commands, which are submitted at the end and not waited for.

        They keep their order with every write, read and other submission that is made meanwhile.
        """
        if outer := self._stream:  # a calibration, in the middle of a frame
            self._send_recorded()
        self._stream = self.commands(timed=timed, tick=tick)
        try:
            yield self._stream
        except CancelledError:
            self._send_recorded()  # passes take what they have recorded for done
            raise
        else:
            self._send_recorded()
        finally:
            self._stream = outer

    def submit(self, commands: Commands) -> None:
        """Runs the commands to their end."""
        self._send(commands)
        self.finish()

    def finish(self) -> None:
        """Runs all that is recorded or submitted to its end, and takes back closed buffers."""
        if self.usable:
            self._send_recorded()
            self._watched(self._queue.finish)
        self.trim()

    def trim(self) -> None:
        """Has closed buffers taken back, once the commands that may use them have run."""
        if self.memory.has_released and not self._is_recording:
            self._send_writes()
            self._queue.when_done(partial(self.memory.collect, self.memory.take_released()))

    def close(self) -> None:
        with self.lock, self.mapping_lock:
            self._abandon()
            self._singletons.clear()
            self._stack.close()

    @property
    def _is_recording(self) -> bool:
        return self._stream is not None and bool(self._stream.steps)

    def _write(self, buffer: Buffer, array: NDArray[Any], offset: int) -> None:
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        if buffer.block.mapped is not None:
            self._copy(buffer.array()[offset : offset + len(data)], data)
            return
        self._staging = self._staging or self.buffer(STAGING_BYTES, "upload")
        if self._queue.is_idle and not self._writes:
            self._staged = 0
        for start in range(0, len(data), STAGING_BYTES):
            part = data[start : start + STAGING_BYTES]
            if self._staged + len(part) > STAGING_BYTES:
                self.finish()
                self._staged = 0
            self._copy(self._staging.array()[self._staged : self._staged + len(part)], part)
            region = (self._staged, buffer.offset + offset + start, len(part))
            self._writes[buffer.block.handle].append(region)
            self._staged += len(part)
        self._written_to[buffer] = offset + len(data)

    def _copy(self, target: NDArray[np.uint8], source: NDArray[np.uint8]) -> None:
        """One core fills mapped memory at a fraction of the rate at which the bus empties it."""
        if len(source) <= _COPIED_BYTES:
            target[:] = source
            return
        cuts = range(_COPIED_BYTES, len(source), _COPIED_BYTES)
        list(self._copiers.map(np.copyto, np.split(target, cuts), np.split(source, cuts)))

    def _send(self, commands: Commands) -> None:
        self._send_recorded()
        self._enqueue(commands)
        self.trim()

    def _send_recorded(self) -> None:
        self._send_writes()
        if self._stream is not None:
            self._enqueue(self._stream)

    def _send_writes(self) -> None:
        if self._writes:
            assert self._staging is not None
            commands = self.commands(timed=False)
            for target, regions in self._writes.items():
                commands.call(copy_regions, self._staging.block.handle, target, tuple(regions))
            self._enqueue(commands)
            self._writes.clear()
            self._written_to.clear()

    def _enqueue(self, commands: Commands) -> None:
        if commands.steps:
            if self.pipelines.unready:
                self.pipelines.wait_for(
                    pipelines_of(commands.steps), partial(self._report, commands)
                )
            self._watched(self._queue.submit, commands)
        elif commands.callbacks:
            for callback in commands.callbacks:
                self._queue.when_done(callback)
        else:
            return
        commands.restart()

    def _report(self, commands: Commands) -> None:
        """Lets the user's status line follow. What is recorded must run, even if they cancel."""
        with suppress(CancelledError):
            (self._stream or commands).tick()

    def _watched(self, call: Callable[..., None], *arguments: Any) -> None:
        try:
            call(*arguments)
        except DeviceLostError:
            self._abandon()
            raise

    def _abandon(self) -> None:
        if self.usable:
            self.usable = False
            self._queue.abandon()
        self._writes.clear()
        self._written_to.clear()


class Scratch(Closing):
    """Named buffers that are kept from frame to frame, and remade when they no longer fit.

    A name says what a buffer is for, and never how large it is.
    """

    def __init__(self, device: Device, *, shrinks: bool = True) -> None:
        self._device, self._shrinks = device, shrinks
        self._buffers: dict[str, Buffer] = {}
        self._sources: dict[str, tuple[Any, ...]] = {}

    def get(self, name: str, size: int, kind: Kind = "device") -> Buffer:
        """At least `size` bytes. The contents last for as long as the size stays."""
        buffer = self._buffers.get(name)
        if (
            buffer is None
            or buffer.size < size
            or (self._shrinks and buffer.size > 2 * size + 4096)
        ):
            self.drop(name)
            buffer = self._buffers[name] = self._device.buffer(size, kind)
        return buffer

    def zeroed(self, name: str, size: int) -> Buffer:
        """As get(), but a buffer that is made anew starts as zeros."""
        old, buffer = self._buffers.get(name), self.get(name, size)
        if buffer is not old:
            commands = self._device.commands()
            commands.fill(buffer, 0)
            self._device.submit(commands)
        return buffer

    def mirror(
        self, name: str, sources: tuple[Any, ...], make: Callable[[], NDArray[Any]]
    ) -> Buffer:
        """A copy of `make()`, made again only when one of `sources` is a different object."""
        known = self._sources.get(name)
        if known is None or any(old is not now for old, now in zip(known, sources, strict=True)):
            self._sources.pop(name, None)
            data, buffer = make(), self._buffers.get(name)
            if buffer and buffer.size == data.nbytes:
                self._device.write(buffer, data)
            else:
                self.drop(name)
                self._buffers[name] = self._device.upload(data)
            self._sources[name] = sources
        return self._buffers[name]

    def drop(self, name: str) -> None:
        self._sources.pop(name, None)
        if buffer := self._buffers.pop(name, None):
            buffer.close()

    def close(self) -> None:
        for name in list(self._buffers):
            self.drop(name)


class SampleScratch(Scratch):
    """Buffers that each sample asks for anew, maybe in several sizes, or stops asking for."""

    def __init__(self, device: Device) -> None:
        super().__init__(device, shrinks=False)
        self._asked: dict[str, int] = {}  # the largest size of each since the last trim

    def get(self, name: str, size: int, kind: Kind = "device") -> Buffer:
        self._asked[name] = max(size, self._asked.get(name, 0))
        return super().get(name, size, kind)

    def trim(self) -> None:
        """Ends a sample: frees the buffers that it did not ask for, or that were too large."""
        for name, buffer in list(self._buffers.items()):
            if buffer.size > _SPARE_ROOM * self._asked.get(name, 0):
                self.drop(name)
        self._asked.clear()


def _choose(adapters: list[Adapter], name: str) -> Adapter:
    named = [
        adapter
        for index, adapter in enumerate(adapters)
        if (index == int(name) if name.isdecimal() else name.lower() in adapter.report.name.lower())
    ]
    for adapter in named:
        if not adapter.report.missing:
            return adapter
    if named:
        raise UnsupportedError(" ".join(adapter.report.refusal for adapter in named))
    if adapters:
        names = ", ".join(adapter.report.name for adapter in adapters)
        raise UnsupportedError(f"No Vulkan device matches '{name}'. There are: {names}.")
    raise UnsupportedError("Vulkan lists no device. Install your graphics card's current driver.")


def _create_device(adapter: Adapter) -> Handle:
    v10, v12, v13 = (dict.fromkeys(names, True) for names in REQUIRED_FEATURES.values())
    report = adapter.report
    mesh = new("VkPhysicalDeviceMeshShaderFeaturesEXT", meshShader=True, taskShader=True)
    chain = mesh if report.mesh_shaders else vk.ffi.NULL
    if report.ray_tracing:
        chain = new(
            "VkPhysicalDeviceAccelerationStructureFeaturesKHR",
            pNext=chain,
            accelerationStructure=True,
        )
        chain = new(
            "VkPhysicalDeviceRayTracingPipelineFeaturesKHR",
            pNext=chain,
            rayTracingPipeline=True,
            rayTracingPipelineTraceRaysIndirect=True,
        )
    if RECONVERGENCE_EXTENSION in adapter.extensions:
        # The bindings predate it. Every struct of one feature has this layout.
        chain = new("VkPhysicalDeviceMaintenance4Features", pNext=chain, maintenance4=True)
        chain.sType = _RECONVERGENCE_FEATURES
    chain = new("VkPhysicalDeviceVulkan13Features", pNext=chain, **v13)
    queue = new(
        "VkDeviceQueueCreateInfo",
        queueFamilyIndex=adapter.queue_family,
        queueCount=1,
        pQueuePriorities=[1.0],
    )
    info = new(
        "VkDeviceCreateInfo",
        pNext=new("VkPhysicalDeviceVulkan12Features", pNext=chain, **v12),
        pEnabledFeatures=new(
            "VkPhysicalDeviceFeatures", samplerAnisotropy=report.anisotropy, **v10
        ),
        queueCreateInfoCount=1,
        pQueueCreateInfos=queue,
        enabledExtensionCount=len(adapter.extensions),
        ppEnabledExtensionNames=adapter.extensions,
    )
    return create("VkDevice", vk.vkCreateDevice, adapter.handle, info)
