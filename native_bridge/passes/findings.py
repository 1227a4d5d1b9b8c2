"""What calibration has found of a device's paths, remembered on disk by device and driver."""

import json
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from .. import devices
from ..errors import DeviceLostError, MeshletError, OutOfMemoryError
from ..vulkan.device import Device

_log = logging.getLogger(__name__)


class Findings:
    """For each path: whether it "works" and, once it is timed, its "ms" in so many `trials`."""

    def __init__(self, device: Device, subject: str, version: int, trials: int) -> None:
        """`version` is that of the checks and measurements."""
        report, folder = device.report, devices.configuration().cache_dir
        key = crc32(f"{version} {report.name} {report.driver}".encode())
        self._name, self._file = report.name, folder and folder / f"{subject}-{key:08x}.json"
        self._found: dict[str, dict[str, Any]] = device.history.setdefault(subject, {})
        if self._file and not self._found:
            self._found |= _load(self._file, trials)

    def works(self, path: str, count_faults: Callable[[], int], *, is_optional: bool) -> bool:
        """An optional path that raises an error, or crashes, does not work."""
        if path not in self._found:
            if is_optional:  # beforehand, since a driver that crashes takes the process with it
                self._remember(path, {"works": False})
            try:
                works = not count_faults()
            except OutOfMemoryError:
                self._remember(path, None)
                raise
            except MeshletError as error:
                if isinstance(error, DeviceLostError) or not is_optional:
                    raise
                works = False
            self._remember(path, {"works": works})
            if not works:
                _log.warning("%s is off: it fails on %s.", path, self._name)
        return bool(self._found[path]["works"])

    def times(self, path: str, measure: Callable[[], list[float]]) -> NDArray[np.float64]:
        if "ms" not in self._found.get(path, {}):
            self._remember(path, {"works": True, "ms": measure()})
        return np.array(self._found[path]["ms"])

    def _remember(self, path: str, facts: dict[str, Any] | None) -> None:
        self._found.pop(path, None)
        if facts:
            self._found[path] = facts
        if self._file:
            with suppress(OSError):  # a read-only cache must not stop a render
                self._file.parent.mkdir(parents=True, exist_ok=True)
                unfinished = self._file.with_suffix(f".{os.getpid()}")
                unfinished.write_text(json.dumps(self._found))
                unfinished.replace(self._file)


def _load(file: Path, trials: int) -> dict[str, dict[str, Any]]:
    """Nothing, if it is missing or damaged."""
    with suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
        found: dict[str, dict[str, Any]] = json.loads(file.read_bytes())
        if all(
            isinstance(facts["works"], bool)
            and np.array(facts.get("ms", [0] * trials), float).shape == (trials,)
            for facts in found.values()
        ):
            return found
    return {}
