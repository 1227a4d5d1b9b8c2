"""Ends a command at Ctrl+C with status 130, whatever it is doing.

KeyboardInterrupt cannot: Blender swallows it, and crashes if it comes while bpy is being imported.
"""

import os
import shutil
import signal
import sys
import threading
from typing import NoReturn

_ROOT_PACKAGE = __name__.rsplit(".", 2)[0]


def _leave(*_: object) -> NoReturn:
    try:
        storage = f"{_ROOT_PACKAGE}.native_bridge.geometry.storage"
        if unfinished := sys.modules.get(f"{storage}.unfinished_files"):
            unfinished.discard_unfinished()
        if files := sys.modules.get(f"{_ROOT_PACKAGE}.addon.files"):
            files.discard_unfinished()
            shutil.rmtree(sys.modules["bpy"].app.tempdir, ignore_errors=True)
    finally:
        os._exit(130)


def _watch(signals: int) -> None:
    while os.read(signals, 1)[0] != signal.SIGINT:
        pass
    _leave()


def exit_on_ctrl_c() -> None:
    """For the rest of the process."""
    signal.signal(signal.SIGINT, _leave)
    # That handler waits for the main thread, which an importer may keep for minutes.
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    threading.Thread(target=_watch, args=(reader,), daemon=True).start()
