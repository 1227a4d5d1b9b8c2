"""Worker processes, for work that would spend its time waiting for Python's lock on threads.

`multiprocessing` would run the user's script again in each, could not import an extension's
package, and leaves its workers behind when Blender is killed. These end with their input.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..errors import MeshletError
from . import meshopt, workers

WORTHWHILE = workers.CORES > 2
_MOST_PROCESSES = min(workers.CORES, 24)  # each takes memory, and more would wait for the host
_CHECK_SECONDS = 0.1
_PIPE_BYTES = 1 << 20  # a thread queues for Python's lock after each read

_PACKAGE_FOLDER = Path(__file__).parents[2]
# Blender's packages for extensions exist only in Blender, so empty ones stand in for them.
_START = """
import importlib, pickle, sys, types
sys.path[:], package, folder, module = pickle.load(sys.stdin.buffer)
while package:
    sys.modules[package] = types.ModuleType(package)
    sys.modules[package].__path__, package = [folder], package.rpartition(".")[0]
importlib.import_module(module).serve()
"""


class _Process:
    def __init__(self) -> None:
        variables = {meshopt.PATH_VARIABLE: meshopt.library_path(), "OPENBLAS_NUM_THREADS": "1"}
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-c", _START],  # as Blender, it ignores PYTHONHOME and its kin
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | variables,
            pipesize=_PIPE_BYTES,
            start_new_session=True,  # out of reach of the terminal's Ctrl+C
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        with suppress(OSError):  # `ask` reports it
            self._send((sys.path, __name__.rsplit(".", 3)[0], str(_PACKAGE_FOLDER), __name__))

    def _send(self, message: object) -> None:
        assert self._process.stdin
        pickle.dump(message, self._process.stdin, pickle.HIGHEST_PROTOCOL)
        self._process.stdin.flush()

    def ask(self, request: object) -> Any:
        assert self._process.stdout
        try:
            with workers.interruptible(self._process.kill):
                self._send(request)
                return pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise MeshletError(
                "A process that builds levels of detail has ended. The system may be out of memory."
            ) from None

    def close(self) -> None:
        self._process.kill()
        with suppress(OSError), self._process:
            pass


class ProcessPool:
    """Any thread may call in. Processes start as they are needed, and end with the last session."""

    def __init__(self) -> None:
        self._lock, self._cores = threading.Lock(), threading.Semaphore(_MOST_PROCESSES)
        self._idle: list[_Process] = []
        self._sessions = 0

    @property
    def is_in_use(self) -> bool:
        return self._sessions > 0

    @contextmanager
    def session(self, expected_calls: int = 0) -> Iterator[None]:
        """The first starts processes for the calls that it expects, to be ready by then."""
        with self._lock:
            self._sessions += 1
            early = (
                min(expected_calls, _MOST_PROCESSES) if WORTHWHILE and self._sessions == 1 else 0
            )
        try:
            for _ in range(early):
                self._idle.append(_Process())
            yield
        finally:
            with self._lock:
                self._sessions -= 1
                while self._idle and not self._sessions:
                    self._idle.pop().close()

    def run[R](self, function: Callable[..., R], *arguments: Any) -> R:
        """Takes and gives what can be pickled. Cancelling the job ends the process."""
        if not WORTHWHILE:
            return function(*arguments)
        with self.session(), self._core():
            with self._lock:
                process = self._idle.pop() if self._idle else None
            process = process or _Process()
            try:
                outcome: list[Any] = process.ask((function, arguments))
            except BaseException:
                process.close()
                raise
            self._idle.append(process)
        if isinstance(outcome[0], Exception):
            raise outcome.pop()
        result: R = outcome[0]
        return result

    @contextmanager
    def _core(self) -> Iterator[None]:
        while not self._cores.acquire(timeout=_CHECK_SECONDS):
            workers.check_cancelled()
        try:
            workers.check_cancelled()
            yield
        finally:
            self._cores.release()


def serve() -> None:
    """A worker's main loop."""
    workers.keep_to_one_thread()
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            function, arguments = pickle.load(sys.stdin.buffer)
            try:
                outcome = [function(*arguments)]
            except Exception as error:
                outcome = [error]
            pickle.dump(outcome, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
            sys.stdout.buffer.flush()
    os._exit(0)  # with no last flush into a closed pipe


pool = ProcessPool()
