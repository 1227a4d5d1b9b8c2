"""Open Image Denoise through ctypes. blender.org's builds ship it; Debian's does not."""

import ctypes
import threading
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from ctypes import c_bool, c_char_p, c_double, c_float, c_int, c_size_t, c_void_p
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...array_pointer import ArrayPointer
from ...errors import MeshletError
from ...geometry.blender_libraries import blender_library_folders
from ...vulkan.adapters import AMD, INTEL, NVIDIA, DeviceReport, list_adapters, open_instance
from ...vulkan.commands import Tick
from ...vulkan.device import Device
from ...vulkan.memory import Closing

_TYPES = {
    "v": None, "p": c_void_p, "s": c_char_p, "n": c_size_t, "i": c_int, "b": c_bool, "f": c_float,
    "a": ArrayPointer,
}  # fmt: skip
# The result, then the parameters
_SIGNATURES = {
    "NewDevice": "pi",
    "NewDeviceByUUID": "ps",
    "NewDeviceByLUID": "ps",
    "CommitDevice": "vp",
    "GetDeviceError": "ipp",
    "ReleaseDevice": "vp",
    "NewBufferWithStorage": "ppni",
    "WriteBuffer": "vpnna",
    "ReadBuffer": "vpnna",
    "ReleaseBuffer": "vp",
    "NewFilter": "pps",
    "SetFilterImage": "vpspinnnnn",
    "SetFilterBool": "vpsb",
    "SetFilterInt": "vpsi",
    "SetFilterFloat": "vpsf",
    "SetFilterProgressMonitorFunction": "vppp",
    "CommitFilter": "vp",
    "ExecuteFilter": "vp",
    "ReleaseFilter": "vp",
}
_ProgressMonitor = ctypes.CFUNCTYPE(c_bool, c_void_p, c_double)
_CPU = 1
_DEVICE_TYPES = {INTEL: 2, NVIDIA: 3, AMD: 4}  # SYCL, CUDA and HIP
_DEVICE_STORAGE = 2
_FLOATS, _HALVES = 3, 259  # formats of three channels
_HIGH_QUALITY = 6
_TICK_SECONDS = 0.02
IDLE_SECONDS = 10.0  # an open GPU holds its driver's context, of hundreds of megabytes
_AMPLE_BYTES = 1 << 30  # of room, with which it is sure to run on the GPU

# The network works in tiles. For its largest, version 2.5 reports 705 bytes a pixel, and 16 MB.
_TILE_PIXEL_BYTES, _WEIGHT_BYTES = 720, 16 << 20
_SMALLEST_TILE = 768  # pixels along a side
QUICK_BYTES = 768 << 20  # 1080p in two tiles, whose overlap adds a tenth to the time
LEAN_BYTES = _TILE_PIXEL_BYTES * _SMALLEST_TILE**2  # in six, which take twice as long

_warnings: deque[str] = deque(maxlen=1)


@cache
def _library() -> Any:
    """None if this Blender has none."""
    for folder in blender_library_folders():
        for name in ("libOpenImageDenoise.so.2", "OpenImageDenoise.dll"):
            if (folder / name).exists():
                loaded = ctypes.CDLL(str(folder / name))
                for suffix, signature in _SIGNATURES.items():
                    function = getattr(loaded, f"oidn{suffix}")
                    function.restype, *argtypes = (_TYPES[letter] for letter in signature)
                    function.argtypes = argtypes
                return loaded
    return None


def is_available() -> bool:
    return _library() is not None


def take_warnings() -> list[str]:
    """What last went wrong, if anything has since the last call."""
    return [_warnings.pop() for _ in range(len(_warnings))]


def denoise(
    device: Device,
    color: NDArray[np.float32],
    guides: NDArray[np.float16],
    *,
    tick: Tick = lambda: None,
    exposure: float = float("nan"),
    working_bytes: int = QUICK_BYTES,
) -> bool:
    """Denoises RGB `color` in place, or returns False. `guides` has albedo, then normal.

    Hold the device's lock. It works on that card, within what is left of its budget, or else on
    the CPU. Its memory is free again when it returns. `tick` is called on this thread.

    `exposure` is the factor that brings the picture's middle tones to about 0.18. By default it
    is measured, which the tiles of one picture must not do apart.
    """
    if (color.shape[2], guides.shape) != (3, (*color.shape[:2], 6)):
        raise ValueError(f"The denoiser needs one size, not {color.shape} and {guides.shape}")
    job = _Job(color, guides, exposure, working_bytes)
    return is_available() and device.singleton(_Denoiser).run(job, tick)


def open_early(device: Device) -> None:
    """Starts to open its GPU, beside the frame that will need it. Hold the device's lock."""
    if is_available() and device.memory.budget - device.memory.held > _AMPLE_BYTES:
        device.singleton(_Denoiser).open_gpu()


def release(device: Device) -> None:
    """Closes its devices now, and not when they have been idle."""
    with device.lock:
        if is_available() and device.usable:
            device.singleton(_Denoiser).close()


class _LibraryError(MeshletError):
    """The library's own words."""


class _Job(NamedTuple):
    color: NDArray[np.float32]
    guides: NDArray[np.float16]
    exposure: float
    working_bytes: int  # at most

    @property
    def least_working_bytes(self) -> int:
        rows, columns = (min(side + 16, _SMALLEST_TILE) for side in self.color.shape[:2])
        return _TILE_PIXEL_BYTES * rows * columns + self.color.nbytes + _WEIGHT_BYTES


class _Denoiser(Closing):
    """The library's devices. Opening a GPU takes longer than a picture, so it closes when idle."""

    def __init__(self, device: Device) -> None:
        self._device, self._oidn = device, _library()
        self._opened: dict[bool, int] = {}  # by whether it is the GPU
        self._has_gpu = _may_support(device.report)
        self._opening: Future[int] | None = None  # the GPU
        self._timer: threading.Timer | None = None

    def open_gpu(self) -> None:
        if self._has_gpu and not (self._opening or True in self._opened):
            pool = ThreadPoolExecutor(1)
            self._opening = pool.submit(self._open, gpu=True)
            pool.shutdown(wait=False)
            self._close_when_idle()

    def close(self) -> None:
        self._stop_timer()
        with suppress(MeshletError):
            self._finish_opening()
        while self._opened:
            self._oidn.oidnReleaseDevice(self._opened.popitem()[1])

    def run(self, job: _Job, tick: Tick) -> bool:
        memory = self._device.memory
        room = memory.budget - memory.held - job.color.nbytes - job.guides.nbytes
        fits = room >= job.least_working_bytes
        if self._has_gpu and fits:
            try:
                self._run_on(job, tick, room, gpu=True)
                return True
            except _LibraryError as error:
                if True in self._opened:
                    _warnings.append(f"Open Image Denoise moved to the CPU: {error}")
                    self.close()
                self._has_gpu = False
        try:
            if not memory.unified:  # the budget is a card's, so the CPU takes none of it
                room = job.working_bytes
            elif not fits:
                raise _LibraryError("the memory budget has no room for it")
            self._run_on(job, tick, room, gpu=False)
        except _LibraryError as error:
            _warnings.append(f"Denoised without Open Image Denoise: {error}")
            return False
        return True

    def _run_on(self, job: _Job, tick: Tick, room: int, *, gpu: bool) -> None:
        """The library asks whether to go on from threads of its own, where `tick` must not run."""
        if gpu:
            self._finish_opening()
            self._close_when_idle()
        if gpu not in self._opened:
            self._opened[gpu] = self._open(gpu)
        stop, working_bytes = threading.Event(), min(room, job.working_bytes)
        tick()
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(self._filter, self._opened[gpu], job, working_bytes, stop)
            try:
                while not wait([running], _TICK_SECONDS).done:
                    tick()
            finally:
                stop.set()
        running.result()

    def _close_when_idle(self) -> None:
        def close() -> None:
            with self._device.lock:
                if self._timer is timer:
                    self.close()

        self._stop_timer()
        timer = self._timer = threading.Timer(IDLE_SECONDS, close)
        timer.daemon = True
        timer.start()

    def _stop_timer(self) -> None:
        timer, self._timer = self._timer, None
        if timer and timer is not threading.current_thread():
            timer.cancel()
            timer.join(_TICK_SECONDS)  # no longer, since it may be waiting for the device's lock

    def _finish_opening(self) -> None:
        opening, self._opening = self._opening, None
        if opening:
            self._opened[True] = opening.result()

    def _open(self, gpu: bool) -> int:
        oidn = self._oidn
        handle: int = self._new_gpu() if gpu else oidn.oidnNewDevice(_CPU)
        self._check(handle)
        with ExitStack() as undo:
            undo.callback(oidn.oidnReleaseDevice, handle)
            oidn.oidnCommitDevice(handle)
            self._check(handle)
            undo.pop_all()
        return handle

    def _new_gpu(self) -> Any:
        """Asking by type loads one vendor's module. Asking for one card loads them all."""
        oidn, own = self._oidn, self._device.report
        with open_instance() as instance:
            cards = [adapter.report for adapter in list_adapters(instance)]
        if len({card.identity for card in cards if card.vendor == own.vendor}) == 1:
            return oidn.oidnNewDevice(_DEVICE_TYPES[own.vendor])
        if not all(_may_support(card) for card in cards if card.vendor == AMD):
            raise _LibraryError("it cannot look for one card beside an older Radeon")
        identity = bytes.fromhex(own.identity)
        find = oidn.oidnNewDeviceByLUID if len(identity) == 8 else oidn.oidnNewDeviceByUUID
        return find(identity)

    def _filter(self, device: int, job: _Job, working_bytes: int, stop: threading.Event) -> None:
        oidn, (height, width, _) = self._oidn, job.color.shape
        monitor = _ProgressMonitor(lambda _, done: not stop.is_set())
        with ExitStack() as held:
            handle = oidn.oidnNewFilter(device, b"RT")
            self._check(device)
            held.callback(oidn.oidnReleaseFilter, handle)
            color, guides = (self._upload(device, it, held) for it in (job.color, job.guides))
            for role, buffer, form, offset in (
                (b"color", color, _FLOATS, 0),
                (b"output", color, _FLOATS, 0),
                (b"albedo", guides, _HALVES, 0),
                (b"normal", guides, _HALVES, 6),
            ):
                oidn.oidnSetFilterImage(handle, role, buffer, form, width, height, offset, 12, 0)
            oidn.oidnSetFilterBool(handle, b"hdr", True)
            oidn.oidnSetFilterBool(handle, b"cleanAux", True)
            oidn.oidnSetFilterInt(handle, b"quality", _HIGH_QUALITY)
            oidn.oidnSetFilterInt(handle, b"maxMemoryMB", working_bytes >> 20)
            oidn.oidnSetFilterFloat(handle, b"inputScale", job.exposure)
            oidn.oidnSetFilterProgressMonitorFunction(handle, monitor, None)
            oidn.oidnCommitFilter(handle)
            oidn.oidnExecuteFilter(handle)
            self._check(device)
            oidn.oidnReadBuffer(color, 0, job.color.nbytes, job.color)
            self._check(device)

    def _upload(self, device: int, array: NDArray[Any], owner: ExitStack) -> Any:
        buffer = self._oidn.oidnNewBufferWithStorage(device, array.nbytes, _DEVICE_STORAGE)
        self._check(device)
        owner.callback(self._oidn.oidnReleaseBuffer, buffer)
        self._oidn.oidnWriteBuffer(buffer, 0, array.nbytes, array)
        return buffer

    def _check(self, device: int) -> None:
        """The library keeps an error for the thread that caused it."""
        message = c_char_p()
        if self._oidn.oidnGetDeviceError(device, ctypes.byref(message)):
            raise _LibraryError((message.value or b"no reason given").decode(errors="replace"))


def _may_support(card: DeviceReport) -> bool:
    """HIP's module can crash the drivers of Radeons before RDNA 2, which lack mesh shaders too."""
    return card.vendor in _DEVICE_TYPES and (card.vendor != AMD or card.mesh_shaders)
