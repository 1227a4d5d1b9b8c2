"""The one device that a process renders on, so that viewports and F12 share geometry."""

import atexit
import math
import os
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .errors import MeshletError
from .vulkan.adapters import DeviceReport, list_adapters, open_instance
from .vulkan.device import Device


@dataclass(frozen=True)
class Configuration:
    name: str = ""
    memory_budget: int = 0
    cache_dir: Path | None = None


_lock = threading.Lock()
_configuration = Configuration()
_device: Device | None = None


def configure(name: str = "", memory_budget: int = 0, cache_dir: Path | None = None) -> None:
    """Chooses the device, its budget in bytes (0 is all of it) and where calibrations are kept.

    The environment's MESHLET_DEVICE wins over `name`. Renderers move over at their next frame.
    """
    global _configuration
    before, _configuration = _configuration, Configuration(name, memory_budget, cache_dir)
    if (before.name, before.memory_budget) != (name, memory_budget):
        close_shared()


def chosen_budget(preference: int) -> int:
    """In bytes. The environment's MESHLET_MEMORY_BUDGET, in GiB, wins over the preference."""
    text = os.environ.get("MESHLET_MEMORY_BUDGET", "").strip()
    if not text:
        return preference
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return round(float(text) * 2**30)
    raise MeshletError(f"MESHLET_MEMORY_BUDGET must be a number of GiB, such as 1.5, not {text!r}.")


def configuration() -> Configuration:
    return _configuration


def shared() -> Device:
    """Opens the device at first use, and again after it was lost or closed."""
    global _device
    with _lock:
        if _device is not None and not _device.usable:
            _device.close()
            _device = None
        if _device is None:
            name = os.environ.get("MESHLET_DEVICE") or _configuration.name
            _device = Device(name, chosen_budget(_configuration.memory_budget))
        return _device


def opened() -> Device | None:
    """The shared device, if there is one."""
    return _device


@atexit.register
def close_shared() -> None:
    global _device
    with _lock:
        device, _device = _device, None
    if device is not None:
        device.close()


def survey() -> list[DeviceReport]:
    """Every Vulkan device, the preferred one first."""
    with open_instance() as instance:
        return [adapter.report for adapter in list_adapters(instance)]


def waiting_for() -> str:
    """For a status line: what a frame now waits for other than the device's work, if anything."""
    count = _device.pipelines.awaited if _device else 0
    return f"Compiling {count} {'shader' if count == 1 else 'shaders'}" if count else ""


def memory_budget() -> int:
    return shared().memory.budget
