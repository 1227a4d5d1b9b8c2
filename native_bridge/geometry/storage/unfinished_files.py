"""Files that are still being written, and how those of a process that was killed are found."""

import platform
import secrets
import shutil
import sys
import tempfile
import threading
import time
import weakref
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

_PARTIAL, _FOLDER = ".meshlets-partial", ".meshlets-work"
_MACHINE = f"{zlib.crc32(platform.node().encode()):08x}-"
_ABANDONED_SECONDS = 3600  # for another machine's, whose locks may not reach this one
_UNLOCKED_SECONDS = 2  # a live one is unlocked for a moment, when it is made and when it is renamed
_own: set[Path] = set()


@contextmanager
def partial_file(directory: Path) -> Iterator[IO[bytes]]:
    """A new file, which is removed again unless it is renamed."""
    directory.mkdir(parents=True, exist_ok=True)
    # Not one of tempfile's, which other users' workers could not read.
    path = directory / (_MACHINE + secrets.token_hex(8) + _PARTIAL)
    _own.add(path)
    try:
        with path.open("xb") as file:
            _lock(file)
            yield file
    finally:
        path.unlink(missing_ok=True)
        _own.discard(path)


@contextmanager
def partial_folder(directory: Path) -> Iterator[Path]:
    """A new folder that is closed to other users, and is removed again."""
    with partial_file(directory) as holder:
        folder = Path(holder.name).with_suffix(_FOLDER)
        try:
            folder.mkdir(0o700)
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


class TemporaryFolder:
    """For pages that cannot enter the cache. All share one, which goes with the last of them."""

    _lock = threading.Lock()
    _shared: "weakref.ref[TemporaryFolder] | None" = None

    def __init__(self) -> None:
        remove_abandoned(parent := Path(tempfile.gettempdir()))
        stack = ExitStack()
        self.path = stack.enter_context(partial_folder(parent))
        weakref.finalize(self, stack.close)

    @classmethod
    def shared(cls) -> "TemporaryFolder":
        with cls._lock:
            folder = (cls._shared and cls._shared()) or cls()
            cls._shared = weakref.ref(folder)
            return folder


def discard_unfinished() -> None:
    """For a process that ends without unwinding. What it misses is abandoned."""
    for path in _own.copy():
        shutil.rmtree(folder := path.with_suffix(_FOLDER), ignore_errors=True)
        if not folder.exists():
            with suppress(OSError):
                path.unlink()


def remove_abandoned(directory: Path, everything: bool = False) -> None:
    """`everything` takes each that is not known to be in use."""
    for path in directory.glob("*" + _PARTIAL):
        with suppress(OSError):
            folder = path.with_suffix(_FOLDER)
            written = max(it.stat().st_mtime for it in (path, folder) if it is path or it.exists())
            with path.open("r+b") as file:
                is_free = _lock(file)
            is_known = is_free and path.name.startswith(_MACHINE)
            wait = _UNLOCKED_SECONDS if is_known else _ABANDONED_SECONDS
            if is_free is not False and (everything or time.time() - written > wait):
                path.unlink()  # which Windows refuses while it is open
                shutil.rmtree(folder, ignore_errors=True)


def _lock(file: IO[bytes]) -> bool | None:
    """False if another holds it, and None where the disk has no locks."""
    if sys.platform == "win32":
        return True
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        return None
    return True
