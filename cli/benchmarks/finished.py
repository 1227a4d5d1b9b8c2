"""Times a denoised picture: Cycles', and ours with the fewest samples that reach its error."""

from collections.abc import Iterator

import bpy
import numpy as np
from numpy.typing import NDArray

from .engines import later_frames, rendered_picture, stage_in_daylight, start_empty
from .finished_scenes import FINISHED_SCENES
from .timing import Plan, Result, timed

_REFERENCE_SAMPLES = 512
_CYCLES_SAMPLES = 8, 32
_OUR_SAMPLES = 1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 40, 48, 64, 96, 128
_CYCLES_BACK_ENDS = "OPTIX", "CUDA", "HIP", "ONEAPI", "METAL"  # the quickest first


def _choose_cycles_device() -> str:
    preferences = bpy.context.preferences.addons["cycles"].preferences
    offered = {kind for kind, *_ in preferences.get_device_types(bpy.context)}
    for kind in filter(offered.__contains__, _CYCLES_BACK_ENDS):
        devices = preferences.get_devices_for_type(kind)
        if gpu := next((it for it in devices if it.type == kind), None):
            for device in devices:
                device.use = device == gpu
            preferences.compute_device_type, bpy.context.scene.cycles.device = kind, "GPU"
            return kind
    return "CPU"


def _picture(engine: str, samples: int) -> NDArray[np.float32]:
    """Clipped to 1, and with a gamma of 2.2."""
    scene = bpy.context.scene
    if scene.render.engine != engine:  # assigning it frees the persistent data
        scene.render.engine = engine
    # With the reference's seed, a picture would share its first samples.
    scene.meshlet.samples = scene.cycles.samples = scene.cycles.seed = samples
    bpy.ops.render.render()
    return rendered_picture()[:, :3].clip(0, 1) ** (1 / 2.2)


def _time_scene(name: str, plan: Plan) -> Iterator[Result]:
    scene = stage_in_daylight(plan)
    FINISHED_SCENES[name](plan.scale)
    scene.meshlet.use_denoising = scene.cycles.use_denoising = scene.cycles.denoising_use_gpu = True
    scene.cycles.use_adaptive_sampling, scene.cycles.transparent_max_bounces = False, 64
    device = _choose_cycles_device()
    reference = _picture("CYCLES", _REFERENCE_SAMPLES)

    def error_of(engine: str, samples: int) -> float:
        return float(np.abs(_picture(engine, samples) - reference).mean())

    def timed_row(what: str, samples: int, error: float) -> Result:
        times = later_frames(lambda _: timed(bpy.ops.render.render)[0], plan)
        return {"scene": name, "what": what, "samples": samples, "error": error} | times

    goals = [timed_row(f"Cycles on {device}", n, error_of("CYCLES", n)) for n in _CYCLES_SAMPLES]
    more_samples = iter(_OUR_SAMPLES)
    samples, error = 0, np.inf
    for goal in goals:
        while error > goal["error"] and samples < _OUR_SAMPLES[-1]:
            error = error_of("MESHLET", samples := next(more_samples))
        ours = timed_row("F12", samples, error)
        ours["speedup"] = goal["median_ms"] / ours["median_ms"] if error <= goal["error"] else None
        yield from (goal, ours)


def time_finished(names: list[str], plan: Plan) -> Iterator[Result]:
    """Our rows have a `speedup` over the row before, which is None if its error was not reached."""
    start_empty()
    for name in names or FINISHED_SCENES:
        yield from _time_scene(name, plan)
