"""True displacement, against Cycles."""

import bpy
import numpy as np
import pytest
import support
from node_cases import random_pixels
from node_trees import Sheet, glowing, image, material, node

from meshlet_renderer.addon import last_frame

POSITION, NORMAL = node("NewGeometry")["Position"], node("NewGeometry")["Normal"]


def displacing(name, offset, shown=POSITION, method="DISPLACEMENT"):
    made = material(glowing(shown), name, offset)
    made.displacement_method = method
    return made


def heights(source, **settings):
    return node("Displacement", source, Scale=0.3, **settings)


def tilted_grid(shown, size, location):
    made = support.add_primitive(
        "grid", shown, True, x_subdivisions=24, y_subdivisions=24, size=size
    )
    made.location, made.rotation_euler, made.scale = location, (0.2, 0.1, 0.3), (0.8, 0.7, 1.2)
    made.color = (0.9, 0.2, 0.4, 1)
    return made


def test_vertices_and_normals_move_as_in_cycles():
    noise = node("TexNoise", Scale=1.5, Detail=0)
    picture = node("TexImage", image=image("heights", random_pixels(4, 4, opaque=True)))
    materials = [
        displacing("noise", heights(noise)),
        displacing("image", heights(picture)),
        displacing("constant", heights(1.0)),
        displacing("world space", heights(node("TexNoise", POSITION, Scale=1), space="WORLD")),
        displacing("object colour", heights(node("ObjectInfo")["Color"])),
        displacing(
            "raw vector", node("VectorMath", noise["Color"], (0.3,) * 3, operation="MULTIPLY")
        ),
        displacing("generated stays", heights(noise), node("TexCoord")["Generated"]),
        displacing("normals", heights(noise), NORMAL),
        *(
            displacing(space, node("VectorDisplacement", noise["Color"], 0.5, 0.3, space=space))
            for space in ("TANGENT", "OBJECT", "WORLD")
        ),
    ]
    assert Sheet(materials, 16, tilted_grid).differences(tolerance=0.02) == {}


@pytest.mark.parametrize("method", ["DISPLACEMENT", "BOTH"])
@pytest.mark.parametrize("sharp_angle", [0.0, 1.0])
def test_flat_faces_sharp_edges_and_other_slots_match_cycles(method, sharp_angle):
    offset = heights(node("TexNoise", Scale=1, Detail=0), Midlevel=0)
    cube = support.add_primitive("cube", displacing("rock", offset, NORMAL, method))
    cube.data.materials.append(material(glowing(NORMAL)))
    cube.data.polygons[5].material_index = 1
    if sharp_angle:
        cube.data.shade_smooth()
        cube.data.set_sharp_from_angle(angle=sharp_angle)
    finer = cube.modifiers.new("finer", "SUBSURF")
    finer.subdivision_type, finer.render_levels = "SIMPLE", 3
    support.add_camera((3, -4, 3))
    assert support.agreement(support.render(), support.render("CYCLES"), 0.03) > 0.95


def test_edits_and_moves_show_at_once_and_only_displacement_rebuilds(scene):
    scene.render.use_persistent_data = True
    rock = displacing("rock", heights(node("TexNoise", POSITION, Scale=1)))
    ball, nodes = support.add_primitive("uv_sphere", rock, True), rock.node_tree.nodes
    support.add_camera()
    support.render()
    nodes["Emission"].inputs["Strength"].default_value = 0.5
    support.render()
    assert last_frame.stats()["meshes_built"] == 0
    nodes["Displacement"].inputs["Scale"].default_value = 1.0
    support.render()
    ball.location.x = 0.5
    edited = support.render()
    scene.render.use_persistent_data = False
    assert np.array_equal(edited, support.render())
    assert support.agreement(edited, support.render("CYCLES"), 0.02) > 0.97


def test_copies_share_one_displaced_mesh():
    rock = displacing("rock", heights(node("TexNoise")))
    ball = support.add_primitive("uv_sphere", rock, True)
    support.add_object("Copy", ball.data, (3, 0, 0), scale=(2, 1, 1))
    support.add_camera()
    bpy.ops.render.render()
    assert last_frame.stats()["meshes_built"] == 1
