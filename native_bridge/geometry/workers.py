"""Threads for building geometry. None of them touches bpy."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any

from ..errors import CancelledError

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# Threads queue for Python's lock between two NumPy calls. So with many cores, each call must take
# this many times the rows that would suit the processor's cache, and small calls get few threads.
STEP_SCALE = 1 if CORES <= 2 else 4 if CORES <= 6 else 8
THREADS_FOR_SMALL_CALLS = 3


class _JobState:
    def __init__(self) -> None:
        self.is_cancelled = False
        self.shares_done: list[float] = []  # a list, since many threads add to it
        self.interim: Any = None
        self.interrupts: list[Callable[[], object]] = []


_job: ContextVar[_JobState | None] = ContextVar("job", default=None)
# Shared by all jobs, so that many jobs at once do not each start a thread per core
_spare_cores = threading.Semaphore(CORES - 1)


def check_cancelled() -> None:
    """Raises CancelledError inside a job that was cancelled."""
    job = _job.get()
    if job is not None and job.is_cancelled:
        raise CancelledError("Building geometry was cancelled")


@contextmanager
def interruptible(interrupt: Callable[[], object]) -> Iterator[None]:
    """For a wait that cannot check. Cancelling the job calls `interrupt`, on any thread."""
    interrupts = job.interrupts if (job := _job.get()) else []
    interrupts.append(interrupt)
    try:
        check_cancelled()
        yield
    finally:
        interrupts.remove(interrupt)
        check_cancelled()


def advance(share: float) -> None:
    """Notes that this share of the running job is done."""
    if job := _job.get():
        job.shares_done.append(share)


def offer(interim: object) -> None:
    """Gives what may stand in for the running job's result, until that comes."""
    if job := _job.get():
        job.interim = interim


def keep_to_one_thread() -> None:
    """For a process that has one core's share of the work."""
    while _spare_cores.acquire(blocking=False):
        pass


def parallel_map[T, R](
    function: Callable[[T], R], items: Sequence[T], most_threads: int = sys.maxsize
) -> list[R]:
    """Maps in order, on this thread and on any spare cores. No thread outlives the call."""
    if len(items) == 1:
        check_cancelled()
        return [function(items[0])]
    results: list[Any] = [None] * len(items)
    errors: list[BaseException] = []
    waiting = list(reversed(range(len(items))))

    def work(before_each: Callable[[], object] = lambda: None) -> None:
        while not errors:
            try:
                index = waiting.pop()
            except IndexError:
                return
            try:
                check_cancelled()
                before_each()
                results[index] = function(items[index])
            except BaseException as error:
                errors.append(error)

    def assist() -> None:
        try:
            work()
        finally:
            _spare_cores.release()

    def recruit() -> None:
        """Again before each item, since cores come free when other jobs end."""
        for _ in range(min(len(waiting), most_threads - 1 - len(threads), CORES)):
            if not _spare_cores.acquire(blocking=False):
                return
            thread = threading.Thread(target=copy_context().run, args=[assist], name="meshlets")
            thread.start()
            threads.append(thread)

    threads: list[threading.Thread] = []
    work(recruit)
    for thread in threads:
        thread.join()
    if errors:
        del errors[1:]
        raise errors.pop()  # left in the list, it would form a cycle with this frame
    return results


def map_with_progress[T, R](
    function: Callable[[T], R], items: Sequence[T], share: float
) -> list[R]:
    """parallel_map, for items that together are this share of the running job."""

    def counted(item: T) -> R:
        result = function(item)
        advance(share / len(items))
        return result

    return parallel_map(counted, items)


def slices(stop: int, step: int, start: int = 0) -> list[slice]:
    """Each is `step` long, so the last may reach past `stop`."""
    return [slice(at, at + step) for at in range(start, stop, step)]


def parallel_slices[R](function: Callable[[slice], R], count: int, step: int) -> list[R]:
    """parallel_map over the slices of range(count) that are `step` long."""
    return parallel_map(function, slices(count, step))


class Workers:
    """A thread pool whose jobs can be cancelled while they run, at their next step."""

    def __init__(self, threads: int = CORES) -> None:
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix="meshlet-worker")
        self._states: dict[Future[Any], _JobState] = {}

    def submit[**P, R](self, job: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> Future[R]:
        state = _JobState()

        def run() -> R:
            _job.set(state)
            return job(*args, **kwargs)

        future = self._pool.submit(run)
        self._states[future] = state
        future.add_done_callback(self._states.pop)
        return future

    def cancel(self, future: Future[Any]) -> None:
        """A waiting job never starts. A running one ends with errors.CancelledError."""
        if state := self._states.get(future):
            state.is_cancelled = True
            for interrupt in state.interrupts.copy():
                interrupt()
        future.cancel()

    def progress(self, future: Future[Any]) -> float:
        """From 0 to 1. Only long jobs report any before they end."""
        state = self._states.get(future)
        return min(sum(state.shares_done.copy()), 1.0) if state else 1.0

    def interim(self, future: Future[Any]) -> Any:
        """What a running job has last offered, or None."""
        state = self._states.get(future)
        return state.interim if state else None

    def close(self) -> None:
        """Cancels every job and joins the threads."""
        for future in reversed(self._states.copy()):
            self.cancel(future)
        self._pool.shutdown()

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
