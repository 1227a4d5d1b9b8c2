"""The commands and the passing buffers of one build."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager

from ... import devices
from ...errors import OutOfMemoryError
from ...layout import constant
from ...vulkan.device import Device
from ...vulkan.memory import Buffer, Closing
from ...vulkan.pipelines import Pipeline
from ..model import Array
from ..workers import check_cancelled

Reserve = Callable[[int], Buffer]  # takes a size, and gives a buffer that the caller owns

_GROUP = constant("BUILDING_GROUP")
_LONG_STEP = 1 << 18  # threads or things; after such a step, a submission ends


class Workspace(Closing):
    """Its user holds the device's lock. Cancelling the job raises between two submissions."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.commands = device.commands(timed=False, tick=check_cancelled)
        self._buffers = ExitStack()

    def buffer(self, size: int) -> Buffer:
        """In system memory if the device has no room, so that whatever can be drawn is built."""
        try:
            return self._buffers.enter_context(self.device.buffer(size))
        except OutOfMemoryError:
            return self._buffers.enter_context(self.device.buffer(size, "upload"))

    def upload(self, array: Array) -> Buffer:
        buffer = self.buffer(array.nbytes)
        self.device.write(buffer, array)
        return buffer

    def kernel(self, shader: str) -> Pipeline:
        return self.device.pipelines.compute(shader, load=None)

    def prepare(self, kernels: Iterable[str]) -> None:
        """Has them all compile at once."""
        for kernel in kernels:
            self.kernel(f"{kernel}.comp")

    def run(self, shader: str, threads: int, push: bytes, uniforms: int = 0, work: int = 0) -> None:
        """`work` is how many things it goes over, where a thread takes several."""
        self.commands.dispatch(self.kernel(shader), -(-threads // _GROUP), (0, uniforms), push)
        if max(threads, work) >= _LONG_STEP:
            self.commands.split()

    def finish(self) -> None:
        self.device.submit(self.commands)
        check_cancelled()

    def close(self) -> None:
        self._buffers.close()


@contextmanager
def shared_workspace() -> Iterator[Workspace]:
    """On the shared device, for any thread. No frame is drawn meanwhile."""
    while True:
        with (device := devices.shared()).lock:
            if device.usable:  # or another thread closed it just now
                with Workspace(device) as work:
                    yield work
                return
