"""Open Image Denoise through ctypes. blender.org's builds ship it; Debian's does not."""

import ctypes
from collections.abc import Callable
from contextlib import ExitStack
from ctypes import c_bool, c_char_p, c_double, c_float, c_int, c_size_t, c_void_p
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...array_pointer import ArrayPointer
from ...errors import CancelledError, MeshletError, OutOfMemoryError
from ...geometry.blender_libraries import blender_library_folders

type Picture = NDArray[np.float32] | NDArray[np.float16]  # (height, width, 3 or 4)

_TYPES = {
    "v": None, "p": c_void_p, "s": c_char_p, "n": c_size_t, "i": c_int, "b": c_bool, "f": c_float,
    "a": ArrayPointer,
}  # fmt: skip
# The result, then the parameters
_SIGNATURES = {
    "GetNumPhysicalDevices": "i",
    "NewDevice": "pi",
    "CommitDevice": "vp",
    "GetDeviceInt": "ips",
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
_FASTEST_DEVICE, _CPU_DEVICE = 0, 1
_DEVICE_STORAGE = 2
_RGB_FORMATS = {"float32": 3, "float16": 259}
_ERRORS = {4: OutOfMemoryError, 6: CancelledError}


class Quality(IntEnum):
    FAST = 4
    BALANCED = 5
    HIGH = 6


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
    library = _library()
    return library is not None and library.oidnGetNumPhysicalDevices() > 0


class _Filter(NamedTuple):
    handle: int
    buffers: dict[str, int]  # by the name of the image


class OpenImageDenoiser:
    """One of the library's devices: a GPU that it supports, or else the CPU.

    Make one only if `is_available()`, and close it. It serves one thread at a time. On one
    device, the same input gives the same bits, whatever was denoised before.
    """

    def __init__(self, use_gpu: bool = True) -> None:
        self._oidn = _library()
        self._filter: _Filter | None = None
        self._filter_settings: object = None
        self._filter_handles = ExitStack()
        self._device = self._oidn.oidnNewDevice(_FASTEST_DEVICE if use_gpu else _CPU_DEVICE)
        try:
            self._check()
            self._oidn.oidnCommitDevice(self._device)
            self._check()
        except MeshletError:
            self.close()
            raise
        self.on_gpu: bool = self._oidn.oidnGetDeviceInt(self._device, b"type") != _CPU_DEVICE

    def close(self) -> None:
        self._release_filter()
        if self._device:
            self._oidn.oidnReleaseDevice(self._device)
        self._device = None

    def denoise(
        self,
        color: Picture,
        albedo: Picture,
        normal: Picture,
        quality: Quality = Quality.HIGH,
        clean_guides: bool = True,
        exposure: float = float("nan"),
        should_stop: Callable[[], bool] | None = None,
    ) -> Picture:
        """Returns a picture like `color`, whose fourth channel, if any, is unchanged.

        `clean_guides` says that albedo and normal have no noise. `exposure` is the factor that
        brings the picture's middle tones to about 0.18. By default it is measured, which the
        tiles of one picture must not do apart. `should_stop` may be called on any thread.
        """
        given = {"color": color, "albedo": albedo, "normal": normal}
        images = {name: np.ascontiguousarray(image) for name, image in given.items()}
        shapes = [image.shape for image in images.values()]
        if any(shape not in ((*color.shape[:2], 3), (*color.shape[:2], 4)) for shape in shapes):
            raise ValueError(f"The denoiser needs RGB or RGBA pictures of one size, not {shapes}")
        settings = shapes, [image.dtype for image in images.values()], quality, clean_guides
        if self._filter is None or settings != self._filter_settings:
            self._release_filter()
            self._filter = self._new_filter(images, quality, clean_guides)
            self._filter_settings = settings

        oidn, (handle, buffers) = self._oidn, self._filter
        for name, image in images.items():
            oidn.oidnWriteBuffer(buffers[name], 0, image.nbytes, image)
        monitor = should_stop and _ProgressMonitor(lambda _, done: not should_stop())
        oidn.oidnSetFilterProgressMonitorFunction(handle, monitor, None)
        oidn.oidnSetFilterFloat(handle, b"inputScale", exposure)
        oidn.oidnCommitFilter(handle)
        oidn.oidnExecuteFilter(handle)
        result = np.empty_like(images["color"])
        oidn.oidnReadBuffer(buffers["color"], 0, result.nbytes, result)
        self._check()
        return result

    def _new_filter(
        self, images: dict[str, Picture], quality: Quality, clean_guides: bool
    ) -> _Filter:
        """One that writes over its colour input."""
        oidn, buffers = self._oidn, {}
        handle = oidn.oidnNewFilter(self._device, b"RT")
        self._check()
        self._filter_handles.callback(oidn.oidnReleaseFilter, handle)
        for name, image in images.items():
            buffers[name] = oidn.oidnNewBufferWithStorage(
                self._device, image.nbytes, _DEVICE_STORAGE
            )
            self._check()
            self._filter_handles.callback(oidn.oidnReleaseBuffer, buffers[name])
        for role, name in (*zip(images, images, strict=True), ("output", "color")):
            height, width, channels = images[name].shape
            oidn.oidnSetFilterImage(
                *(handle, role.encode(), buffers[name], _RGB_FORMATS[images[name].dtype.name]),
                *(width, height, 0, channels * images[name].itemsize, 0),
            )
        oidn.oidnSetFilterBool(handle, b"hdr", True)
        oidn.oidnSetFilterBool(handle, b"cleanAux", clean_guides)
        oidn.oidnSetFilterInt(handle, b"quality", quality)
        return _Filter(handle, buffers)

    def _release_filter(self) -> None:
        self._filter = None
        self._filter_handles.close()

    def _check(self) -> None:
        message = c_char_p()
        if code := self._oidn.oidnGetDeviceError(self._device, ctypes.byref(message)):
            reason = (message.value or b"no reason given").decode(errors="replace")
            raise _ERRORS.get(code, MeshletError)(f"Open Image Denoise stopped: {reason}")
