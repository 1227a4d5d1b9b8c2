"""The files that pages are read from. Only a few are open, since descriptors are limited."""

import os
import threading
import weakref
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np

from ..model import Bytes

_MOST_OPEN = 64

_lock = threading.RLock()  # a finalizer may run while its thread holds it
_open: dict[int, tuple[Path, IO[bytes]]] = {}  # by each reader's id, the latest last
_in_use: weakref.WeakSet["EntryFile"] = weakref.WeakSet()
damaged: set[Path] = set()  # those that could not be removed


class EntryFile:
    """Any thread may read it. While it is open, it outlasts the removal of its path."""

    def __init__(self, path: Path, folder: object = None) -> None:
        """A file that is given its temporary `folder` keeps that, and goes with this object."""
        self.path, self.is_damaged = path, False
        weakref.finalize(self, _release, id(self), path, folder)
        with _lock:
            _in_use.add(self)

    @property
    def size(self) -> int:
        with _lock, suppress(OSError):
            return self._file().seek(0, os.SEEK_END)
        return 0

    def read(self, offset: int, size: int) -> Bytes:
        """Fewer bytes, or none, where the file fails."""
        with _lock, suppress(OSError):
            file = self._file()
            file.seek(offset)
            return np.frombuffer(file.read(size), np.uint8)
        return np.zeros(0, np.uint8)

    def discard(self) -> None:
        """For a damaged one. Windows removes no file that is open, here or in another process."""
        self.is_damaged = True
        with _lock:
            for key in [key for key, (path, _) in _open.copy().items() if path == self.path]:
                _close(key)
            try:
                self.path.unlink(missing_ok=True)
            except OSError:
                damaged.add(self.path)

    def _file(self) -> IO[bytes]:
        file = _open.pop(id(self))[1] if id(self) in _open else self.path.open("rb")
        _open[id(self)] = self.path, file
        for key in list(_open)[:-_MOST_OPEN]:
            _close(key)
        return file


def paths_in_use() -> set[Path]:
    with _lock:
        return {it.path for it in _in_use}


def _close(key: int) -> None:
    with _lock:
        if entry := _open.pop(key, None):
            entry[1].close()


def _release(key: int, path: Path, folder: object) -> None:
    _close(key)
    if folder:
        with suppress(OSError):
            path.unlink()
