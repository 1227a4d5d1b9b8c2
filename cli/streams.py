"""Redirects what is printed, whether by Python or by Blender's own code."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import IO


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    ctypes.CDLL("ucrtbase" if os.name == "nt" else None).fflush(None)


@contextmanager
def printing_to(log: IO[str], descriptor: int) -> Iterator[None]:
    """Both stdout and stderr. `descriptor` is that of `log`."""
    with ExitStack() as restore:
        _flush()
        for stream in (1, 2):
            saved = os.dup(stream)
            restore.callback(os.close, saved)
            restore.callback(os.dup2, saved, stream)
            os.dup2(descriptor, stream)
        restore.enter_context(redirect_stdout(log))
        restore.enter_context(redirect_stderr(log))
        restore.callback(_flush)
        yield
