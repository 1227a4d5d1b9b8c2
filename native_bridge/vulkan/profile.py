"""Every choice that depends on the kind of device."""

from typing import NamedTuple


class ListCaps(NamedTuple):
    """The most that the rasterizer's lists hold, which also bounds the work of one submission."""

    items: int
    deferred: int
    pieces: int
    fill: int  # pixels in the boxes of large triangles


class RayPacing(NamedTuple):
    """How a subgroup shares out its rays: the specialization constants of trace.comp."""

    fetch_quorum: int
    leaf_quorum: int
    alpha_quorum: int
    leaf_steps: int
    shares_rays: bool


class Profile(NamedTuple):
    """The defaults are those of an integrated GPU."""

    is_cpu: bool = False  # shaders run on the host's cores, in the host's memory
    shares_host_memory: bool = True  # the host's heap serves as well as the device's own
    submission_seconds: float = 0.25  # what one should take at most: see pace.py
    polling_seconds: float = 0.01  # a wait polls this long first: waking takes a GPU 0.1 ms
    tile_pixels: int = 1 << 22  # the most that a final render draws at once
    anisotropic_filtering: bool = True
    lens_taps: int = 96
    shading_run: int = 1  # pixels that one thread shades

    rays_at_once: int = 1 << 18  # paths in one batch, which bounds a submission
    least_paths: int = 1 << 20  # of a still picture; a small one traces several a pixel
    most_paths: int = 1 << 22  # of one sample; a larger picture takes its pixels in turns
    draft_paths: int = 1 << 17
    ray_pacing: RayPacing = RayPacing(2, 4, 8, 2, True)
    ray_groups: int = 1024  # whose threads take rays until none is left; enough to fill the device
    leaf_records: int = 1 << 20  # primitives that the trees hold one by one: see tree.glsl
    times_tracers: bool = True  # else AUTO takes our own
    kept_clusters: int = 8  # see merge_clusters.comp

    list_caps: ListCaps = ListCaps(1 << 19, 1 << 19, 1 << 19, 1 << 30)
    max_groups: int = 8192  # of a dispatch that loops over a list
    raster_groups: int = 65535
    raster_subgroups: int = 2  # in a workgroup
    vertices_in_flight: int = 96  # that a subgroup loads before it uses any
    few_items: int = 2048  # with no more meshlets than this, several subgroups share each
    thread_area: int = 64  # pixels in the largest triangle that one thread draws
    reads_before_atomics: bool = False
    software_limit: int = 0  # in place of a calibration, unless 0


INTEGRATED = Profile()
DISCRETE = Profile(
    shares_host_memory=False,
    tile_pixels=1 << 24,  # a 5K frame is still one tile
    rays_at_once=1 << 21,
    least_paths=1 << 21,
    most_paths=1 << 24,
    draft_paths=1 << 19,
    ray_groups=4096,
    leaf_records=1 << 22,
    list_caps=ListCaps(1 << 23, 1 << 21, 1 << 21, 1 << 32),
)
CPU = Profile(
    is_cpu=True,
    submission_seconds=float("inf"),  # no watchdog
    polling_seconds=0.0,
    anisotropic_filtering=False,  # a processor pays in full for each tap
    lens_taps=32,
    shading_run=128,
    rays_at_once=1 << 16,
    least_paths=1 << 19,
    most_paths=1 << 18,
    draft_paths=1 << 13,
    ray_pacing=RayPacing(8, 8, 4, 64, False),
    ray_groups=64,
    times_tracers=False,
    kept_clusters=3,
    leaf_records=1 << 18,
    list_caps=ListCaps(1 << 18, 1 << 18, 1 << 18, 1 << 27),
    max_groups=64,
    raster_groups=256,
    raster_subgroups=1,  # lavapipe loses work where a workgroup's subgroups wait unevenly
    vertices_in_flight=0,
    few_items=0,
    thread_area=256,
    reads_before_atomics=True,
    software_limit=32768,  # measuring would take many seconds, and every CPU runs the same driver
)


def profile_of(kind: str) -> Profile:
    return {"discrete": DISCRETE, "cpu": CPU}.get(kind, INTEGRATED)
