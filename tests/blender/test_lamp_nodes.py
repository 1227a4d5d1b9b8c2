"""The nodes of lamps, and light and shadow linking, against Cycles."""

import bpy
import numpy as np
import pytest
import support
from node_cases import random_pixels
from node_trees import image, material, node, plug, wired
from test_material_ies import profile, text_of

COORDINATES, GEOMETRY, PATH = node("TexCoord"), node("NewGeometry"), node("LightPath")
LAMPS = {
    "point": ("POINT", {"energy": 3}),
    "spot": ("SPOT", {"energy": 3, "spot_size": 2.0, "shadow_soft_size": 0.02}),
    "area": ("AREA", {"energy": 1, "shape": "RECTANGLE", "size": 0.5, "size_y": 0.3}),
    "sun": ("SUN", {"energy": 1}),
}


def tint(source):
    return node(
        "Emission", node("VectorMath", source, (0.3,) * 3, (1,) * 3, operation="MULTIPLY_ADD")
    )


def falloff(output, smooth=0.0):
    return node("Emission", (1, 1, 1), node("LightFalloff", 2, smooth)[output])


def trees():
    slide = image("slide", random_pixels(4, 4, opaque=True))
    ies = node("TexIES", ies=text_of(profile(range(0, 181, 30), range(0, 360, 20))))
    return {
        "linear": falloff("Linear"),
        "smooth constant": falloff("Constant", 0.3),
        "ies": node("Emission", (1, 1, 1), ies),
        "slide": node("Emission", node("TexImage", image=slide)),
        "mix": node("MixShader", 0.3, node("Emission", (1, 0, 0)), node("Emission", (0, 1, 0), 2)),
        "normal": tint(COORDINATES["Normal"]),
        "object": tint(COORDINATES["Object"]),
        "incoming": tint(GEOMETRY["Incoming"]),
        "position": tint(GEOMETRY["Position"]),
        "parametric": tint(GEOMETRY["Parametric"]),
    }


def collection_of(*members, state="INCLUDE"):
    made = bpy.data.collections.new("Linked")
    for member in members:
        (made.objects if isinstance(member, bpy.types.Object) else made.children).link(member)
    for link in (*made.collection_objects, *made.collection_children):
        link.light_linking.link_state = state
    return made


def relative_error(ours, theirs):
    return float(np.abs(ours - theirs)[..., :3].sum() / theirs[..., :3].sum())


def lamp_error(kind, tree):
    scene = support.reset(24, 24)
    scene.cycles.filter_width = 1.5
    support.add_plane(material(node("BsdfDiffuse")), 4)
    support.add_camera((0, 0, 5), type="ORTHO", ortho_scale=1.5)
    lamp = support.add_light(LAMPS[kind][0], (0.1, 0, 0.5), (0, 0.05, 0), **LAMPS[kind][1])
    wired(lamp.data, trees()[tree])
    return relative_error(support.render(samples=16), support.render("CYCLES", 64))


@pytest.mark.parametrize(
    ("kind", "tree"),
    [
        *(("point", it) for it in ("linear", "ies", "slide", "mix")),
        *(("spot", it) for it in ("smooth constant", "slide", "normal")),
        *(("area", it) for it in ("ies", "parametric", "position")),
        *(("sun", it) for it in ("linear", "object", "incoming")),
    ],
)
def test_nodes_shape_each_kind_of_lamp_as_in_cycles(kind, tree):
    assert lamp_error(kind, tree) < 0.04


def still_life():
    """A floor, a ball, and an instancer of two cubes, by name."""
    grey = material(node("BsdfDiffuse"))
    support.add_camera((0, -6, 5))
    pair = bpy.data.collections.new("Pair")
    cube = support.add_primitive("cube", grey, size=0.8, location=(0, 0, -5))
    things = {
        "floor": support.add_plane(grey, 8),
        "ball": support.add_primitive("uv_sphere", grey, True, radius=0.7, location=(-1.5, 0, 1)),
        "cube": support.add_object("Cube", cube.data, (0, 0, 1), pair),
        "other cube": support.add_object("Other", cube.data, (1.3, 0, 1), pair),
        "instancer": support.add_object(
            "Instancer", instance_type="COLLECTION", instance_collection=pair
        ),
    }
    bpy.data.objects.remove(cube)
    return things


LINKS = {
    "include": lambda it: collection_of(it["floor"], it["instancer"]),
    "exclude": lambda it: collection_of(it["ball"], it["cube"], state="EXCLUDE"),
    "nested": lambda it: collection_of(collection_of(it["floor"], it["cube"])),
    "empty": lambda it: collection_of(),
}


@pytest.mark.parametrize("role", ["receiver_collection", "blocker_collection"])
def test_linking_and_its_edits_match_cycles(scene, role):
    things, sun = still_life(), support.add_light("SUN", (1, -2, 4), energy=3, angle=0)
    scene.render.use_persistent_data = True
    support.render()
    links = {name: link(things) for name, link in LINKS.items()}
    ours = {}
    for name, link in links.items():
        setattr(sun.light_linking, role, link)
        ours[name] = support.render()
    for name, link in links.items():
        setattr(sun.light_linking, role, link)
        assert support.agreement(ours[name], support.render("CYCLES"), 0.02) > 0.97, name


def test_a_glowing_mesh_lights_only_its_receivers():
    things = still_life()
    panel = support.add_plane(
        support.emissive((9, 9, 9)), location=(0, -1, 3), visible_camera=False
    )
    panel.light_linking.receiver_collection = collection_of(things["floor"])
    panel.light_linking.blocker_collection = collection_of(things["ball"])
    assert relative_error(support.render(samples=32), support.render("CYCLES", 128)) < 0.08


def test_an_edit_of_a_lamps_nodes_shows_at_once(scene):
    still_life()
    scene.render.use_persistent_data = True
    tree = wired(
        support.add_light("POINT", (0, -1, 3), energy=30).data, falloff("Linear")
    ).node_tree
    before = support.render()
    plug(tree, 4.0, tree.nodes["Light Falloff"].inputs["Strength"])
    assert support.render()[..., :3] == pytest.approx(2 * before[..., :3], rel=0.02, abs=1e-3)


@pytest.mark.parametrize(
    "shader",
    [
        node("BsdfSheen", (1, 0.6, 0.3), 0.4),
        node("BsdfRefraction", (0.8, 1, 0.9), 0, 1.3),
        node("MixShader", PATH["Is Diffuse Ray"], node("BsdfDiffuse"), node("Emission", (0, 3, 0))),
        node(
            "MixShader", PATH["Is Camera Ray"], node("Emission", (2, 1, 0)), node("BsdfTransparent")
        ),
    ],
    ids=["sheen", "refraction", "glows for diffuse rays", "hidden from the camera"],
)
def test_a_ball_of_each_shader_matches_cycles(shader):
    scene = support.reset(32, 32)
    scene.cycles.max_bounces = scene.meshlet.bounces = 3
    scene.cycles.filter_width = 1.5
    support.set_world((0.5, 0.5, 0.6))
    support.add_plane(material(node("BsdfDiffuse", node("TexChecker"))), 8)
    support.add_primitive("uv_sphere", material(shader), True, location=(0, 0, 1.05))
    support.add_camera((0, -4, 3), (0, 0, 0.7))
    assert relative_error(support.render(samples=16), support.render("CYCLES", 128)) < 0.05
