"""Volume shaders, and the program that gives a medium at a point: see fog_voxels.comp."""

from dataclasses import replace

from ..geometry.model import UNDEFORMED
from . import inputs
from .build import build_material, for_ray
from .functions import average, clamp, maximum, transform
from .graph import Value, upstream, value
from .model import Material
from .rewrite import answered
from .shaders import ZERO, Shader

_AMOUNTS = "scattering", "absorption", "emission"


def medium(
    scattering: Value = ZERO, absorption: Value = ZERO, emission: Value = ZERO, phase: Value = ZERO
) -> Shader:
    """Coefficients are for a unit of length in the world. `phase` is Henyey and Greenstein's g."""
    amounts = dict(zip(_AMOUNTS, (scattering, absorption, emission), strict=True))
    amounts = {name: maximum(amount, 0.0) for name, amount in amounts.items()}
    return Shader(amounts, {"phase": (average(amounts["scattering"]), phase)})


def build_volume(name: str, shader: Shader) -> Material | None:
    """None if it is empty. The medium travels in four fields of a surface's closure."""
    *axes, centre, local, generated, color, numbers = inputs.given()
    known: dict[str, list[Value]] = {op: [] for op in inputs.OPERATIONS} | {
        "POSITION": [transform([*axes, centre], local)],
        "OBJECT_POSITION": [local],
        "TRANSFORM": [*axes, centre],
        "TEXTURE_SPACE": [ZERO, generated],
        "OBJECT": [color, numbers],
    }
    phase = clamp(shader.traits.get("phase", (ZERO, ZERO))[1], -0.95, 0.95)
    scattering, absorption, emission, phase = (
        answered(it, lambda source: known.get(source.op))
        for it in for_ray([*map(shader.amount, _AMOUNTS), phase], shadow=False)
    )
    if all(amount.equals(0.0) for amount in (scattering, absorption, emission)):
        return None
    amounts = {"diffuse": scattering, "glossy": absorption, "emission": emission}
    made = build_material(name, Shader(amounts, {"roughness": (value(1.0), phase)}))
    read = upstream(lane for it in (scattering, absorption, emission, phase) for lane in it.lanes)
    for_shadows = for_ray([shader.amount("scattering"), shader.amount("absorption")], shadow=True)
    return replace(
        made,
        needs_random=numbers[2].lanes[0] in read,
        # With it comes the mesh's texture space.
        attributes=frozenset([UNDEFORMED] * any(lane in read for lane in generated.lanes)),
        shadow_opacity=float(not all(it.equals(0.0) for it in for_shadows)),
    )
