"""Writing results so that a failure leaves the earlier file as it was."""

import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..native_bridge.errors import MeshletError

_unfinished: set[Path] = set()


def discard_unfinished() -> None:
    """For a process that ends without unwinding."""
    for folder in _unfinished.copy():
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _scratch_folder(parent: Path) -> Iterator[Path]:
    # On Windows, files made in one of tempfile's folders stay private to their owner for good.
    folder = parent / f".meshlet-{secrets.token_hex(4)}"
    _unfinished.add(folder)
    try:
        folder.mkdir()
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        _unfinished.discard(folder)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path in a new folder. If the block succeeds, what it wrote replaces `path`."""
    try:
        if path.is_dir():
            raise MeshletError(f"Cannot write {path}: it is a folder.")
        if path.exists() and not path.is_file():  # a pipe or a device is written, never replaced
            with tempfile.TemporaryDirectory() as folder:
                yield Path(folder) / path.name
                path.write_bytes((Path(folder) / path.name).read_bytes())
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with _scratch_folder(target.parent) as folder:
            yield folder / target.name
            for written in folder.iterdir():  # a stereo render has a file for each eye
                written.replace(target.with_name(written.name))
    except OSError as error:
        raise MeshletError(f"Cannot write {path}: {error.strerror}.") from error


def write_text(path: Path, text: str, encoding: str = "utf-8") -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding, newline="")
