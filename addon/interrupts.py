"""Ctrl+C in a script that renders through the bpy module.

Python would raise KeyboardInterrupt inside the engine, where Blender prints it, saves the
unfinished frame and goes on. So while a job runs, what a signal's handler raises is held back:
the engine stops the job, and the script gets the exception once Blender's operator has returned.
"""

import signal
import sys
import threading
import traceback
from types import FrameType
from typing import Any, NoReturn

import bpy

_SIGNALS = signal.SIGINT, signal.SIGTERM


class _Job:
    def __init__(self, script: FrameType) -> None:
        self._script, self._operator_call = script, script.f_lasti
        self._error: BaseException | None = None
        self._handlers: dict[int, Any] = {
            number: signal.signal(number, self._handle)
            for number in _SIGNALS
            if callable(signal.getsignal(number))
        }

    @property
    def is_interrupted(self) -> bool:
        return self._error is not None

    def restore_handlers(self) -> None:
        for number, handler in self._handlers.items():
            if signal.getsignal(number) == self._handle:
                signal.signal(number, handler)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        try:
            self._handlers[number](number, frame)
        except BaseException as error:
            # A job that Blender refuses to start never says that it has ended.
            callers = [caller for caller, _ in traceback.walk_stack(frame)][1:]
            if self._script not in callers or self._script.f_lasti != self._operator_call:
                raise
            self._error = error
            # As a debugger does: the script's next step calls `_raise`.
            self._script.f_trace, self._script.f_trace_opcodes = self._raise, True
            sys.settrace(sys.gettrace() or (lambda *_: None))

    def _raise(self, *_: object) -> NoReturn:
        error, self._error = self._error, None
        assert error is not None
        raise error.with_traceback(None)


_job: _Job | None = None


def pending() -> bool:
    """Whether the job that is rendering must stop."""
    return _job is not None and _job.is_interrupted


@bpy.app.handlers.persistent
def _start(scene: bpy.types.Scene, *_: object) -> None:
    global _job
    _end()
    script = sys._getframe().f_back
    if script and scene.render.engine == "MESHLET" and _is_main_thread():
        _job = _Job(script)


@bpy.app.handlers.persistent
def _end(*_: object) -> None:
    global _job
    if _job is not None and _is_main_thread():
        _job.restore_handlers()
        _job = None


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


_HANDLERS = {"render_init": _start, "render_complete": _end, "render_cancel": _end}


def register() -> None:
    for name, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, name).append(handler)


def unregister() -> None:
    _end()
    for name, handler in _HANDLERS.items():
        if handler in (handlers := getattr(bpy.app.handlers, name)):
            handlers.remove(handler)
