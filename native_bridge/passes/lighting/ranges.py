"""Where each of many lamps ends, so that together they lose little of their light."""

import math

import numpy as np

from ...geometry.workers import slices
from ...resident.device_scene import DeviceScene
from ...scene.model import Scene
from ...vulkan.memory import Closing
from .bounds import Floats
from .lamps import RECTANGLE, SUN, UNCULLED_LAMPS, Lamps
from .probes import Probes, place_probes

# Light is the radiance that it gives a white surface.
BRIGHTEST_END = 0.001  # no lamp ends where it gives more
DARK = 0.02  # surfaces count for less below this, or below this share of the scene's bright ones
_STEPS = 128  # of half a stop. Between them, an edit leaves the ranges of other lamps as they are.
_FADE = 0.3, 0.5, 0.2  # what seeLamp's fade lets in, at the step that reaches a point and the next
# The share of the light on lit surfaces that may go, at each step. Where BRIGHTEST_END nearly
# serves, what is lost is a thin glow from far lamps, which would cost much to get back.
_LOSSES = np.interp(np.arange(_STEPS - len(_FADE)), (0, 10), (0.12, 0.04))
_BATCH = 64  # lamps whose arrays fit the processor's cache


class Ranges(Closing):
    def __init__(self) -> None:
        self._scene: Scene | None = None
        self._limited: tuple[Lamps, float, Lamps] | None = None

    def limit(self, scene: DeviceScene, lamps: Lamps) -> Lamps:
        """The lamps with their ranges: the same array for as long as those stay."""
        last = self._limited if self._limited and self._limited[0] is lamps else None
        if last and self._scene is scene.scene:
            return last[2]
        if (lamps["kind"] != SUN).sum() <= UNCULLED_LAMPS:
            last = lamps, 0.0, lamps
        else:
            faintest = _faintest_light(scene, lamps)
            if not last or last[1] != faintest:
                last = lamps, faintest, _with_ranges(lamps, faintest)
        self._scene, self._limited = scene.scene, last
        return last[2]

    def close(self) -> None:
        self._scene = self._limited = None


def _faintest_light(scene: DeviceScene, lamps: Lamps) -> float:
    """The light at which local lamps may end, judged at probes and with no shadows."""
    lamps = lamps[lamps["kind"] != SUN]
    probes = place_probes(scene, lamps["position"].astype(float))
    if not len(probes.points):
        return BRIGHTEST_END
    by_step = sum(_light_by_step(lamps[batch], probes) for batch in slices(len(lamps), _BATCH))
    lost = np.cumsum(np.asarray(by_step)[:, ::-1], axis=1)[:, ::-1]
    total = lost[:, 0]
    if not total.any():
        return BRIGHTEST_END
    dark = DARK * min(float(np.quantile(total[total > 0], 0.9)), 1.0)
    losses = (1 / (total + dark)) @ lost
    step = int((np.convolve(losses[1:], _FADE, "valid") > _LOSSES * losses[0]).sum())
    return float(BRIGHTEST_END * 2 ** (-step / 2))


def _with_ranges(lamps: Lamps, faintest: float) -> Lamps:
    lamps, local = lamps.copy(), lamps["kind"] != SUN
    peaks = _strengths(lamps) * np.maximum(lamps["spreadScale"] * lamps["spreadTangent"], 1)
    reach = np.sqrt(peaks / faintest) + 2 * np.hypot(*lamps["extent"].T)
    lamps["inverseRange"][local] = 1 / reach[local]
    return lamps


def _strengths(lamps: Lamps) -> Floats:
    strengths: Floats = np.abs(lamps["intensity"]).max(axis=1).astype(float) / math.pi
    return strengths


def _light_by_step(lamps: Lamps, probes: Probes) -> Floats:
    """Each probe's light, by the step from which it arrives with no fade."""
    center = lamps["position"][0].astype(float)
    points, positions = probes.points - center, lamps["position"] - center
    axes, normals = lamps["axes"][:, 2].astype(float), probes.normals
    # Rows are probes and columns lamps. A lamp's size keeps it from being a singularity.
    sizes = (lamps["extent"].astype(float) ** 2).sum(axis=1) / 2
    squares = (points**2).sum(axis=1)[:, None] - 2 * points @ positions.T
    squares = np.maximum(squares + (positions**2).sum(axis=1), 1e-12)
    inverse = 1 / np.sqrt(squares)
    arriving = np.abs(normals @ positions.T - (normals * points).sum(axis=1)[:, None]) * inverse
    leaving = ((positions * axes).sum(axis=1) - points @ axes.T) * inverse
    beam = np.where(lamps["kind"] >= RECTANGLE, leaving.clip(0), leaving > lamps["coneCosine"])
    facing = _strengths(lamps) / (squares + sizes)
    steps = (np.ceil(2 * np.log2(BRIGHTEST_END / facing)) + len(_FADE) - 1).clip(0, _STEPS - 1)
    bins = steps.astype(np.intp) + _STEPS * np.arange(len(points))[:, None]
    light = np.bincount(bins.ravel(), (facing * arriving * beam).ravel(), _STEPS * len(points))
    return np.asarray(light, float).reshape(-1, _STEPS)
