"""Volume shaders, and the program that gives a medium at a point: see fog/medium.glsl."""

from dataclasses import replace
from functools import cache

from ..geometry.meshlets.attributes import name_hash
from ..geometry.model import UNDEFORMED
from . import inputs
from .build import build_material, for_ray
from .functions import average, clamp, maximum, mix
from .graph import Node, Value, call, upstream, value, vector
from .model import Material
from .rewrite import answered
from .shaders import ZERO, Shader

_AMOUNTS = "scattering", "absorption", "emission"
# The inputs that a medium lacks, and those that the world's lacks too
_OF_SURFACES = "ATTRIBUTE", "NORMAL_MAP", "DIRECTIONS", "WINDOW", "PATH", "WEIGHTS"
_OF_OBJECTS = "OBJECT", "INSTANCE_ATTRIBUTE"


def medium(
    scattering: Value = ZERO, absorption: Value = ZERO, emission: Value = ZERO, phase: Value = ZERO
) -> Shader:
    """Coefficients are for a unit of length in the world. `phase` is Henyey and Greenstein's g."""
    amounts = dict(zip(_AMOUNTS, (scattering, absorption, emission), strict=True))
    amounts = {name: maximum(amount, 0.0) for name, amount in amounts.items()}
    return Shader(amounts, {"phase": (average(amounts["scattering"]), phase)})


def grid(name: str) -> Value:
    """A factor: the grid of this name, or 1 where there is none."""
    values, _, found = inputs.attribute(name)
    return mix(1.0, values, found) if name else value(1.0)


@cache
def default_smoke() -> Material | None:
    """What fills a volume object that has no material."""
    smoke = medium(0.5 * grid("density")[0], 0.5 * grid("density")[0])
    return build_volume("Default", smoke, has_grids=True)


def with_volume(material: Material, shader: Shader) -> Material:
    volume, on_grids = (build_volume(material.name, shader, has_grids=it) for it in (False, True))
    for it in filter(None, (volume, on_grids)):
        material = replace(
            material,
            needs_random=material.needs_random or it.needs_random,
            attributes=material.attributes | it.attributes,
            instance_attributes=material.instance_attributes | it.instance_attributes,
        )
    return replace(material, volume=volume, grid_volume=on_grids)


def build_volume(
    name: str, shader: Shader, *, has_grids: bool = False, is_world: bool = False
) -> Material | None:
    """None if it is empty. The medium travels in four fields of a surface's closure."""
    known: dict[str, list[Value]] = {op: [] for op in _OF_SURFACES + _OF_OBJECTS * is_world}
    if is_world:
        known["OBJECT_POSITION"] = [inputs.position()]
        known["TRANSFORM"] = [value((1, 0, 0)), value((0, 1, 0)), value((0, 0, 1))]
        known["TEXTURE_SPACE"] = [value(1.0)]
    grids = set()

    def answer(source: Node) -> list[Value] | None:
        attribute = str(source.payload)
        if source.op != "ATTRIBUTE" or not has_grids or attribute.startswith("."):
            return known.get(source.op)
        grids.add(attribute)
        values, found, _, _ = call("GRID", payload=name_hash(attribute))
        return [values, ZERO, ZERO, vector(1.0, found[0], 0.0)]

    phase = clamp(shader.traits.get("phase", (ZERO, ZERO))[1], -0.95, 0.95)
    scattering, absorption, emission, phase = (
        answered(it, answer) for it in for_ray([*map(shader.amount, _AMOUNTS), phase], shadow=False)
    )
    if all(amount.equals(0.0) for amount in (scattering, absorption, emission)):
        return None
    amounts = {"diffuse": scattering, "glossy": absorption, "emission": emission}
    made = build_material(name, Shader(amounts, {"roughness": (value(1.0), phase)}))
    lanes = (lane for it in (scattering, absorption, emission, phase) for lane in it.lanes)
    read = {node.op for node in upstream(lanes)}
    for_shadows = for_ray([shader.amount("scattering"), shader.amount("absorption")], shadow=True)
    return replace(
        made,
        # With it comes the mesh's texture space.
        attributes=frozenset([UNDEFORMED] * ("TEXTURE_SPACE" in read)),
        shadow_opacity=float(not all(it.equals(0.0) for it in for_shadows)),
        grids=frozenset(grids),
        is_uneven=not read.isdisjoint(("POSITION", "OBJECT_POSITION", "GRID", "CAMERA")),
        scatters=not scattering.equals(0.0),
    )
