"""The world's node tree, seen by the camera."""

import bpy
import pytest
import support
from node_cases import random_pixels
from node_trees import image, material, node, wired

from meshlet_renderer.addon.export.materials import MaterialExporter


def _environment(*inputs, **settings):
    pixels = random_pixels(8, 4, opaque=True) * (3, 1, 2, 1)
    return node(
        "TexEnvironment", *inputs, image=image("sky", pixels, "Linear Rec.709", True), **settings
    )


def _raised(source):
    return node("VectorMath", source, (1, 1, 1), operation="ADD")


SKIES = {
    "environment": _environment,
    "turned": lambda: _environment(node("Mapping", node("TexCoord"), Rotation=(0.2, 0.4, 1.3))),
    "mirror ball": lambda: _environment(projection="MIRROR_BALL"),
    "noise": lambda: node("TexNoise", Scale=2)["Color"],
    "position": lambda: _raised(node("NewGeometry")["Position"]),
    "incoming": lambda: _raised(node("NewGeometry")["Incoming"]),
} | {
    output: lambda output=output: _raised(node("TexCoord")[output])
    for output in ("Generated", "Normal", "UV", "Object", "Camera", "Window", "Reflection")
}


@pytest.mark.parametrize(
    ("name", "camera"), [*((name, "PERSP") for name in SKIES), ("Window", "ORTHO")]
)
def test_the_background_matches_cycles(scene, name, camera):
    wired(scene.world, node("Background", SKIES[name](), 0.7))
    scene.world.cycles.sampling_method = "NONE"
    support.add_camera((1, -4, 2), lens=15, type=camera)
    assert support.agreement(support.render(), support.render("CYCLES"), 0.02) > 0.99


def test_the_camera_may_see_another_world_than_the_one_that_lights(scene):
    seen, lighting = node("Background", (1, 0, 0)), node("Background", (0, 0.5, 0))
    wired(scene.world, node("MixShader", node("LightPath")["Is Camera Ray"], lighting, seen))
    support.add_camera()
    support.add_plane(support.principled(base_color=(1, 1, 1, 1), specular_ior_level=0), size=1)
    picture = support.render()
    assert picture[0, 0, :3] == pytest.approx((1, 0, 0))
    assert picture[32, 48, :3] == pytest.approx((0, 0.5, 0), abs=0.02)
    assert MaterialExporter().world(scene.world).constant_emission == (0, 0.5, 0)


@pytest.mark.parametrize("switches", ["camera", "diffuse glossy", "use_sky", "use_solid"])
def test_switches_that_hide_the_world_or_surfaces_match_cycles(scene, switches):
    rays = support.set_world((0.2, 0.4, 0.6)).cycles_visibility
    glow = node("AddShader", node("BsdfDiffuse"), node("Emission", (0.5, 0, 0)))
    support.add_plane(material(glow))
    support.add_camera()
    scene.render.use_persistent_data = True
    support.render()
    for name in switches.split():
        setattr(rays if hasattr(rays, name) else bpy.context.view_layer, name, False)
    assert support.agreement(support.render(), support.render("CYCLES", 16), 0.05) > 0.97
