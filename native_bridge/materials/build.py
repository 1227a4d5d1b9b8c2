"""From a Shader to a Material."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, cast

import numpy as np

from ..geometry.model import DEFAULT_UV
from ..layout import constant, struct
from . import inputs
from .assembler import Assembler
from .cutouts import cutout_of
from .displacement import OBJECT_COLOR
from .functions import absolute, average, clamp, maximum, minimum
from .graph import Node, Scalar, Value, upstream, value
from .model import Displacement, Material, Program
from .rewrite import answered, rewritten, unfiltered
from .shaders import AOV, SOLID, ZERO, Shader

# The fields that each lobe owns. The shader reads them only where it has some weight.
_LOBES = {
    "EMISSION": ["emission"],
    "TRANSPARENT": ["transparent"],
    "DIFFUSE": ["diffuse"],
    "SPECULAR": ["specular", "base", "specularF0", "specularIor"],
    "METAL": ["metal", "metalF0"],
    "GLOSSY": ["glossy", "glossyRoughness"],
    "GLASS": ["glass", "glassTint", "glassIor", "glassMirror"],
    "COAT": ["coat", "coatRoughness", "coatIor", "coatTint", "coatNormal"],
    "SHEEN": ["sheen", "sheenRoughness"],
    "TRANSLUCENT": ["translucent", "translucentBase", "translucentNormal"],
    "ROUGH_DIFFUSE": ["diffuseRoughness"],
    "ANISOTROPY": ["anisotropy", "tangent"],
    "SUBSURFACE": [
        "subsurface", "subsurfaceBase", "subsurfaceColor", "subsurfaceLoss", "subsurfaceRadius",
        "subsurfaceAnisotropy", "subsurfaceIor", "subsurfaceAlpha", "subsurfaceDiffusion",
    ],
    "HAIR": ["hair", "hairColor", "hairAbsorption", "hairWidths", "hairTilt", "hairIor"],
    "FACETED_HAIR": ["hairFacets", "hairGains", "hairAspect", "hairNormal"],
    "FILM": [
        "film", "filmThickness", "filmIor", "filmedMetal",
        "filmedMetalIor", "filmedMetalExtinction",
    ],
    "HOLDOUT": ["holdout"],
    "NORMAL": ["normal"],
}  # fmt: skip
_WEIGHT_COUNTS = {"TRANSLUCENT": 2, "SUBSURFACE": 2}  # of the first fields, where not just one
_DIM_GLOW = 1.0  # paths that meet it by chance make no fireflies, so its nodes are not run for rays


def for_ray(values: list[Value], shadow: bool) -> list[Value]:
    known = {
        inputs.camera_ray().lanes[0]: float(not shadow),
        inputs.shadow_ray().lanes[0]: float(shadow),
        inputs.ray_depth().lanes[0]: 0.0,
        inputs.occlusion().lanes[0]: 1.0,  # it is measured only once the surface is drawn
        **dict.fromkeys(inputs.bounced_ray().lanes, 0.0),
    }
    return rewritten(values, lambda node, _: known.get(node))


def _for_other_rays(values: list[Value]) -> list[Value]:
    """All but shadow rays share a program, which asks what kind each is."""
    shadow_ray = inputs.shadow_ray().lanes[0]
    return rewritten(values, lambda node, _: 0.0 if node is shadow_ray else None)


def _sharp_where_clear(shader: Shader) -> Shader:
    """Reads alpha without mipmaps, so that a cut-out covers as much from afar as from near."""
    sharp = unfiltered(shader.amount("transparent"))
    if not sharp:
        return shader
    values = [*shader.amounts.values(), *(part for pair in shader.traits.values() for part in pair)]
    new = iter(rewritten(values, lambda node, _: sharp.get(node)))
    amounts = {name: next(new) for name in shader.amounts}
    return Shader(amounts, {name: (next(new), next(new)) for name in shader.traits})


def _opacities(shader: Shader) -> list[Value]:
    """What the rasterizer is told, for the camera and for shadows.

    Only a surface that changes nothing may give the camera 0, and only one that hides all 1.
    """
    amounts = [shader.amount(name) for name in ("transparent", "glass", SOLID)]
    clear, glass, solid = for_ray(amounts, shadow=False)
    seen = maximum(average(absolute(1 - clear)), solid)
    seen = minimum(seen, 1 - 0.5 * minimum(average(clear) + glass, 1.0))
    if glass.equals(0.0) and clear.equals(0.0):
        seen = value(1.0)
    elif glass.equals(0.0) and (clear.equals(1 - solid) or solid.equals(1 - clear)):
        seen = solid  # plain alpha, in fewer instructions
    shadow = 1 - average(for_ray(amounts[:1], shadow=True)[0])
    return [clamp(seen), clamp(shadow)]


def _passing(shader: Shader) -> list[Scalar]:
    """A record's shadowFilter and clearness."""
    transparent = [shader.amount("transparent")]
    (tint,), (clear,) = for_ray(transparent, shadow=True), _for_other_rays(transparent)
    grey = minimum(minimum(clear[0], clear[1]), clear[2])
    return [*clamp(tint).xyz, clamp(grey).lanes[0]]


def _fields(shader: Shader, is_world: bool) -> tuple[int, dict[str, Value]]:
    """The lobes in use, and the Closure fields that the shader will read."""
    known = shader.amounts | {name: it for name, (_, it) in shader.traits.items()}
    if is_world:
        return constant("LOBE_EMISSION"), {"emission": shader.amount("emission")}
    known = dict(zip(known, _for_other_rays(list(known.values())), strict=True))
    # A zero normal stands for the mesh's, which saves most materials a program.
    for name in ("normal", "coatNormal", "translucentNormal"):
        if name in known and known[name].equals(inputs.normal()):
            known[name] = value(0.0)
    lobes, fields = 0, {"roughness": known.get("roughness", value(0.5))}
    for lobe, names in _LOBES.items():
        weights = names[: _WEIGHT_COUNTS.get(lobe, 1)]
        if not all(known.get(name, ZERO).equals(0.0) for name in weights):
            lobes |= constant(f"LOBE_{lobe}")
            fields |= {name: known.get(name, ZERO) for name in names}
    return lobes, fields


def _aov_table(shader: Shader) -> list[Scalar]:
    names = [name for name in shader.amounts if name.startswith(AOV)]
    values = _for_other_rays([shader.amounts[name] for name in names])
    numbers = (float(name.removeprefix(AOV)) for name in names)
    return [lane for number, it in zip(numbers, values, strict=True) for lane in (number, *it.xyz)]


def _coverage(seen: Scalar, *others: Scalar) -> Literal["OPAQUE", "UNIFORM", "VARYING"]:
    if any(isinstance(it, Node) for it in (seen, *others)):
        return "VARYING"
    return "OPAQUE" if seen == 1 else "UNIFORM"


def _constant_light(world: Shader) -> tuple[float, float, float] | None:
    camera_ray = inputs.camera_ray().lanes[0]
    (light,) = rewritten([world.amount("emission")], lambda node, _: {camera_ray: 0.0}.get(node))
    return cast(tuple[float, float, float], light.xyz) if light.is_constant else None


def _glow(emission: Value) -> tuple[float, ...]:
    """The emission if it is even, and else a rough mean."""
    if emission.is_constant:
        return cast(tuple[float, ...], emission.xyz)

    def where_inputs_are(level: float) -> float:
        found = answered(emission, lambda _: [value(level)] * 4)
        return max(abs(cast(float, lane)) for lane in found.lanes)

    mean = sum(map(where_inputs_are, (0.0, 0.25, 0.5, 0.75, 1.0))) / 5
    return (min(mean, 1e12) if mean > _DIM_GLOW else 0.0,) * 3


def _needs(nodes: list[Node]) -> dict[str, Any]:
    """The fields of Material that say what the exporter must supply."""
    tangents = any(node.op == "NORMAL_MAP" for node in nodes)

    def names(op: str) -> frozenset[str]:
        return frozenset(str(node.payload) for node in nodes if node.op == op)

    return {
        "attributes": names("ATTRIBUTE") | ({DEFAULT_UV} if tangents else set()),
        "instance_attributes": names("INSTANCE_ATTRIBUTE"),
        "needs_tangents": tangents,
    }


def with_displacement(material: Material, displacement: Displacement) -> Material:
    nodes = upstream(displacement.offset)
    needs = {name: it | getattr(material, name) for name, it in _needs(nodes).items()}
    if any(node.op == "OBJECT" for node in nodes):
        needs["instance_attributes"] |= {OBJECT_COLOR}  # so that an edit of it is noticed
    return replace(material, displacement=displacement, **needs)


def build_material(
    name: str,
    shader: Shader,
    is_world: bool = False,
    solid_shadow: bool = False,
    occlusion_distance: float = 0.0,
) -> Material:
    """Raises LimitError if the program is too large."""
    shader = _sharp_where_clear(shader)
    lobes, fields = _fields(shader, is_world)
    emission = ZERO if is_world else fields.get("emission", ZERO)
    glow = _glow(emission)
    lobes |= constant("LOBE_UNEVEN_LIGHT") * (any(glow) and not emission.is_constant)
    opacities = [value(1.0)] * 2 if is_world else _opacities(shader)
    seen, shadow = opacities[0].lanes[0], 1.0 if solid_shadow else opacities[1].lanes[0]

    record = np.zeros(1, struct("MaterialRecord"))
    closure = record["closure"]
    lanes = {key: it.xyz[: closure[key].size] for key, it in fields.items()}
    outputs = [lane for each in lanes.values() for lane in each]
    aovs = [] if is_world else _aov_table(shader)
    outputs += aovs
    assembler = Assembler()
    surface = assembler.add(outputs)
    operands = iter(surface.outputs)
    for key, each in lanes.items():
        closure[key].flat = [next(operands) for _ in each]
    passing = _passing(shader)
    if solid_shadow:
        passing[:3] = [0.0] * 3
    cutout = None
    if not solid_shadow and isinstance(seen, Node) and shader.amount("glass").equals(0.0):
        cutout = cutout_of(shader.amount(SOLID), shader.amount("transparent"))
    for key, number in cutout.fields.items() if cutout else ():
        record["cutout"][key] = number
    slices: list[list[Scalar]] = [[0.0], [0.0] * 4] if cutout else [[seen], passing]
    alpha = [assembler.add(each) for each in slices]
    record["aovs"] = len(assembler.tables), len(assembler.tables) + len(aovs)
    assembler.tables += operands
    radii = (it.payload for it in upstream(outputs) if it.op == "PATH" and it.payload)
    record["bevelRadius"] = bevel_radius = max(cast(Iterator[float], radii), default=0.0)
    lobes |= constant("LOBE_BEVEL") * (bevel_radius > 0)
    record["lobes"], record["occlusionDistance"] = lobes, occlusion_distance
    record["alphaFeatures"] = alpha[0].features | alpha[1].features
    record["surface"] = surface.span
    record["alpha"][0] = [each.span for each in alpha]
    record["opacity"] = alpha[0].outputs[0]
    record["shadowFilter"], record["clearness"] = alpha[1].outputs[:3], alpha[1].outputs[3]

    nodes = upstream([*outputs, seen, shadow, *passing])
    return Material(
        name,
        coverage=_coverage(seen, shadow, *passing),
        shadow_opacity=shadow if isinstance(shadow, float) else 1.0,
        **_needs(nodes),
        needs_random=inputs.random().lanes[0] in nodes,
        occlusion_distance=occlusion_distance,
        constant_emission=_constant_light(shader) if is_world else None,
        glow=glow,
        program=Program(
            record,
            assembler.code,
            np.array(assembler.tables, np.float32),
            tuple(assembler.links),
            surface.features,
            assembler.registers,
            cutout.texture if cutout else None,
        ),
    )
