"""What a device does once before its first frame, started as early as it can be."""

from .. import devices
from ..geometry.kinds import switches
from ..geometry.workers import check_cancelled
from ..vulkan.device import Device
from ..vulkan.memory import Closing
from .tracing.calibration import uses_driver
from .visibility.calibration import tuning

# The small kernels of a lit frame of triangles. It asks for them a few at a time, between waits.
_OF_TRIANGLES = "list_records.comp", "fit_nodes.comp"
_PLAIN = (
    "face_centers.comp", "order_keys.comp", "split_nodes.comp", "sum_normals.comp",
    "write_rows.comp", "morton_keys.comp", "collapse_clusters.comp", "list_instances.comp",
    "pyramid.comp", "average.comp", "ratios.comp", "denoise.comp.POOL", "resolve.comp",
)  # fmt: skip


def compile_common_kernels(device: Device) -> None:
    compute = device.pipelines.compute
    for shader in _PLAIN:
        compute(shader)
    for shader in "scan.comp", "scan.comp.SUM":
        compute(shader, by_subgroup=True)
    for shader in "radix_sort.comp", "radix_sort.comp.COUNT":
        compute(shader, {"IS_COUNTED": False}, by_subgroup=True)
    for shader in _OF_TRIANGLES:
        compute(shader, switches(()) | {"HAS_PAGES": 0})
    compute("merge_clusters.comp", {"KEPT": device.profile.kept_clusters})


class CommonKernels(Closing):
    def __init__(self, device: Device) -> None:
        if not device.profile.is_cpu:  # whose driver compiles only when a kernel first runs
            compile_common_kernels(device)

    def close(self) -> None:
        """The device owns the pipelines."""


def warm_up() -> tuple[()]:
    """Opens and calibrates the shared device, for a worker. A frame may come between two steps."""
    device = devices.shared()
    for step in lambda it: it.singleton(CommonKernels), tuning, lambda it: uses_driver(it, "AUTO"):
        check_cancelled()
        with device.lock:
            if device.usable:
                step(device)
    return ()  # workers return the geometry that they built
