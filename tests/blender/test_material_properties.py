"""Seeded random node trees."""

import math
import random

import bpy
import numpy as np
import support
from node_cases import COLORS, NUMBERS, VECTORS, random_pixels
from node_trees import Sheet, glowing, image, material, modes, node

from meshlet_renderer.addon.export.materials import MaterialExporter
from meshlet_renderer.native_bridge.layout import constant

EXTREMES = (0, 1, -1, 0.5, 1e-30, 1e30, -1e30, math.inf, math.nan)


def _every_kind(tree):
    kinds = []
    for name in dir(bpy.types):
        if name.startswith("ShaderNode") and "Output" not in name and "Custom" not in name:
            try:
                tree.nodes.remove(tree.nodes.new(name))
            except RuntimeError:  # a base class
                continue
            kinds.append(name)
    return kinds


def _scramble(made, rng, picture):
    for setting in made.bl_rna.properties:
        if setting.identifier in bpy.types.ShaderNode.bl_rna.properties or setting.is_readonly:
            continue
        if setting.type == "BOOLEAN":
            setattr(made, setting.identifier, rng.random() < 0.5)
        elif setting.type == "ENUM" and setting.enum_items and setting.identifier != "data_type":
            setattr(made, setting.identifier, rng.choice(setting.enum_items.keys()))
        elif setting.identifier == "image":
            made.image = rng.choice([picture, None])
    made.mute = rng.random() < 0.05
    for socket in made.inputs:
        if socket.type == "VALUE" and rng.random() < 0.4:
            socket.default_value = rng.choice(EXTREMES)
        elif socket.type in ("VECTOR", "RGBA") and rng.random() < 0.4:
            socket.default_value = [rng.choice(EXTREMES) for _ in socket.default_value]


def _wild_tree(tree, rng, kinds, picture):
    """Any nodes, with any values, linked with no regard for type."""
    outputs = []
    for kind in rng.choices(kinds, k=rng.randint(1, 12)):
        made = tree.nodes.new(kind)
        _scramble(made, rng, picture)
        for socket in made.inputs:
            if outputs and not socket.is_unavailable and rng.random() < 0.5:
                tree.links.new(rng.choice(outputs), socket)
        outputs += [socket for socket in made.outputs if not socket.is_unavailable]
    for made in tree.nodes:
        for socket in made.inputs:
            is_root = made.name in ("Principled BSDF", "Background") or "Output" in made.name
            if is_root and outputs and not socket.is_unavailable and rng.random() < 0.3:
                tree.links.new(rng.choice(outputs), socket)


def _assert_well_formed(program):
    """Literals are finite, and no register is read before it is written."""
    first, unused = constant("FIRST_REGISTER"), constant("MAX_REGISTERS")
    record = program.record[0]
    outputs = [
        np.frombuffer(b"".join(record[name].tobytes() for name in names), "<f4")
        for names in (["closure"], ["opacity"], ["shadowFilter", "clearness"])
    ]
    for (start, end), results in zip([record["surface"], *record["alpha"]], outputs, strict=True):
        written = set()
        steps = [(row["operands"].ravel(), row["targets"]) for row in program.code[start:end]]
        for operands, targets in [*steps, (results, [])]:
            assert np.isfinite(operands).all()
            assert {int(it) - first for it in operands.view("<u4") if it >= first} <= written
            written |= {int(it) >> shift & 255 for it in targets for shift in (0, 8, 16)} - {unused}
        assert max(written, default=-1) < program.registers


def test_any_tree_compiles_and_renders_finite_pixels(scene):
    picture = image("picture", random_pixels())
    kinds = _every_kind(material(None).node_tree)
    exporter, materials = MaterialExporter(), []
    for seed in range(200):
        rng = random.Random(seed)
        is_world = seed % 10 == 0
        owner = (bpy.data.worlds if is_world else bpy.data.materials).new(f"seed {seed}")
        _wild_tree(owner.node_tree, rng, kinds, picture)
        owner.node_tree.get_output_node("ALL").target = rng.choice(["ALL", "CYCLES"])
        _assert_well_formed((exporter.world if is_world else exporter.material)(owner).program)
        materials += [] if is_world else [owner]
    sheet = Sheet(materials, pixels=4)
    support.add_light()
    tiles = sheet.tiles(support.render())
    assert [name for name, tile in tiles.items() if not np.isfinite(tile).all()] == []


def _tame_tree(rng):
    """Well-conditioned nodes that share their inputs, to exercise folding and register reuse."""
    pool = [*VECTORS, *NUMBERS, *COLORS]
    arithmetic = ("ADD", "SUBTRACT", "MULTIPLY", "MULTIPLY_ADD", "MINIMUM", "MAXIMUM", "SINE")

    def pick(constant=lambda number: (number, rng.random(), 1)):
        if rng.random() < 0.3:
            return constant(rng.choice((0, 1, rng.random())))
        return rng.choice(pool[-6:] if rng.random() < 0.7 else pool)

    def color():
        return node("MixRGB", 0, pick(), use_clamp=True)

    makers = [
        lambda: node(
            "Math",
            *(pick(float) for _ in range(3)),
            operation=rng.choice(arithmetic),
            use_clamp=rng.random() < 0.5,
        ),
        lambda: node("VectorMath", pick(), pick(), pick(), operation=rng.choice(arithmetic)),
        lambda: node(
            "MixRGB",
            pick(float),
            color(),
            color(),
            blend_type=rng.choice(modes("MixRGB", "blend_type")[:15]),
        ),
        lambda: node("CombineXYZ", pick(float), pick(float), pick(float)),
        lambda: node("SeparateXYZ", pick())[rng.randrange(3)],
        lambda: node("Mapping", pick(), pick(), pick(), (0.5, 1, 0.7)),
        lambda: node("Clamp", pick(float), pick(float), pick(float), clamp_type="RANGE"),
        lambda: node("ValToRGB", pick(float)),
        lambda: node("TexNoise", node("VectorMath", pick(), VECTORS[0]), Scale=1)["Color"],
    ]
    for _ in range(16):
        pool.append(rng.choice(makers)())
    return node("VectorMath", pool[-1], pool[-2], pool[-3], operation="MULTIPLY_ADD")


def test_random_trees_match_cycles():
    trees = {
        seed: node("VectorMath", _tame_tree(random.Random(seed)), operation="SINE")
        for seed in range(100)
    }
    sheet = Sheet([material(glowing(tree), f"seed {seed}") for seed, tree in trees.items()])
    assert sheet.differences(tolerance=0.01) == {}
