"""Starts Blender on a display of its own, runs code in it, and reads the screen."""

import os
import struct
import subprocess
import tempfile
import textwrap
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import package
from . import root

Process = subprocess.Popen[bytes]
_HERE = Path(__file__).parent
TIMEOUT = 120.0  # seconds; only a fault takes this long, however loaded the machine
_PREFERENCES = """
import bpy
preferences = bpy.context.preferences
preferences.view.show_splash = preferences.view.show_tooltips = False
preferences.view.use_save_prompt = False
preferences.view.smooth_view = 0
preferences.view.render_display_type = "NONE"
bpy.ops.extensions.package_install_files(filepath={zip!r}, repo="user_default")
assert "bl_ext.user_default.meshlet_renderer" in preferences.addons, "the zip did not install"
bpy.ops.wm.save_userpref()
"""


@contextmanager
def installed() -> Iterator[Path]:
    """A home folder whose Blender has this checkout's zip installed and enabled."""
    root.prepare()
    with tempfile.TemporaryDirectory(prefix="meshlet-window-") as folder:
        home = Path(folder)
        script = _PREFERENCES.format(zip=str(package.build(home)[0]))
        blender = ["blender", "--background", "--python-exit-code", "1", "--python-expr", script]
        subprocess.run([*root.inside(home), *blender], check=True)
        yield home


class Blender:
    def __init__(self, process: Process, connection: Connection, screen: Path, log: Path) -> None:
        self.process = process
        self._connection, self._screen, self._log = connection, screen, log

    def run(self, source: str, **values: Any) -> Any:
        """Runs code in Blender, with the names of controls.py and `values` as globals.

        Gives the last expression's value, or its repr if it is not plain data. Blender's loop turns
        between two calls, so each one sees the events and the drawing that the last one caused.
        """
        try:
            self._connection.send((textwrap.dedent(source), values))
            if not self._connection.poll(TIMEOUT):
                raise TimeoutError(f"Blender hangs on: {source}\n{self.log()}")
            value, error = self._connection.recv()
        except (EOFError, ConnectionError):
            raise RuntimeError(f"Blender ended on: {source}\n{self.log()}") from None
        if error:
            raise RuntimeError(error)
        return value

    def load(self, script: Path) -> None:
        self.run(script.read_text("utf-8"))

    def wait(self, condition: str) -> Any:
        deadline = time.monotonic() + TIMEOUT
        while not (value := self.run(condition)):
            if time.monotonic() > deadline:
                raise TimeoutError(f"Never true: {condition}\n{self.log()}")
            time.sleep(0.02)
        return value

    def screen(self) -> NDArray[np.uint8]:
        """The display as RGB, bottom row first. Blender's own screenshots are black under Xvfb."""
        data = self._screen.read_bytes()
        header = struct.unpack(">25I", data[:100])  # of an XWD file
        width, height, stride = header[4], header[5], header[12]
        rows = np.frombuffer(data[-height * stride :], np.uint8).reshape(height, -1, 4)
        return rows[::-1, :width, 2::-1]

    def picture(self, region: str = "view()") -> NDArray[np.uint8]:
        """A region of the screen, once every viewport is idle."""
        self.wait("is_settled()")
        x, y, width, height = self.run(f"rectangle({region})")
        last = np.empty(0, np.uint8)
        while not np.array_equal(last, seen := self.screen()[y : y + height, x : x + width]):
            last = seen
            # Presenting is asynchronous. Another frame, with the same views, pushes this one out.
            self.run("redraw_header()")
            self.wait("is_settled()")
        return seen

    def log(self) -> str:
        return self._log.read_text(errors="replace")


def _start(stack: ExitStack, command: list[str], log: Path, descriptor: int) -> Process:
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, pass_fds=[descriptor])
    stack.enter_context(process)
    stack.callback(process.kill)
    return process


@contextmanager
def window(home: Path, size: tuple[int, int], backend: str = "opengl") -> Iterator[Blender]:
    """A window that fills its screen, and takes simulated input only."""
    width, height = size
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=home)))
        reader, writer = os.pipe()
        xvfb = ["Xvfb", "-displayfd", str(writer), "-nolisten", "tcp", "-nocursor"]
        xvfb += ["-fbdir", str(folder), "-screen", "0", f"{width}x{height}x24"]
        _start(stack, [*root.inside(home), *xvfb], folder / "xvfb.log", writer)
        os.close(writer)
        with os.fdopen(reader) as announcement:
            display = announcement.readline().strip()
        if not display:
            raise RuntimeError((folder / "xvfb.log").read_text())

        ours, theirs = map(stack.enter_context, Pipe())
        environment = {"DISPLAY": f":{display}", "TMPDIR": str(folder), "PYTHONUNBUFFERED": "1"}
        command = [*root.inside(home, environment), "blender", "--gpu-backend", backend]
        command += ["--enable-event-simulate", "--window-geometry", "0", "0", *map(str, size)]
        command += ["--python", str(_HERE / "server.py"), "--", str(theirs.fileno())]
        process = _start(stack, command, folder / "blender.log", theirs.fileno())
        theirs.close()
        blender = Blender(process, ours, folder / "Xvfb_screen0", folder / "blender.log")
        blender.load(_HERE / "controls.py")
        blender.run("take_focus()")
        yield blender
