"""Alpha, cut-outs and tinted transparency."""

import bpy
import numpy as np
import pytest
import support
from node_cases import SHARE, UV, random_pixels
from node_trees import Sheet, image, material, node

from meshlet_renderer.addon.export.materials import MaterialExporter

CLEAR = node("BsdfTransparent")
RED = node("Emission", (1, 0.2, 0.1))


def _faded(alpha):
    return node("BsdfPrincipled", Alpha=alpha, Emission_Color=(1, 0.5, 0), Emission_Strength=1)


def _cut(alpha, threshold):
    """Alpha clip as the glTF importer wires it."""
    below = node("Math", alpha, threshold, operation="LESS_THAN")
    return node("Math", 1, below, operation="SUBTRACT")


def _painted_plane(shown, **placement):
    made = support.add_plane(shown, **placement)
    paint = made.data.color_attributes.new("Paint", "FLOAT_COLOR", "POINT")
    paint.data.foreach_set("color", np.linspace(0, 1, 16))
    return made


@pytest.mark.parametrize("raster", support.RASTER_MODES)
@pytest.mark.parametrize("transparent_film", [True, False])
def test_colour_and_film_alpha_match_cycles(scene, raster, transparent_film):
    scene.meshlet.raster, scene.render.film_transparent = raster, transparent_film
    if not transparent_film:
        support.set_world((0.2, 0.4, 0.6))
    texture = node("TexImage", image=image("fading", random_pixels()))
    lit = node("Emission", texture)
    alphas = {
        "empty": 0,
        "constant": 0.4,
        "texture": texture["Alpha"],
        "attribute": node("VertexColor", layer_name="Paint")["Alpha"],
        "checker": node("TexChecker", UV, Scale=3)["Fac"],
    }
    alphas |= {f"cut at {it}": _cut(texture["Alpha"], it) for it in (0.25, 0.5, 0.75)}
    shaders = {name: node("MixShader", alpha, CLEAR, lit) for name, alpha in alphas.items()}
    shaders |= {
        "tinted": node("BsdfTransparent", (0.9, 0.5, 0.1)),
        "tinted by a texture": node("BsdfTransparent", texture),
        "added": node("AddShader", CLEAR, RED),
        "added and varying": node("AddShader", CLEAR, node("Emission", texture, SHARE)),
        "twice mixed": node("MixShader", SHARE, node("MixShader", 0.5, CLEAR, RED), lit),
        "holdout": node("MixShader", SHARE, node("Holdout"), RED),
    }
    if transparent_film:
        shaders |= {f"Principled {name}": _faded(alpha) for name, alpha in alphas.items()}
    materials = [material(shader, name) for name, shader in shaders.items()]
    sheet = Sheet(materials, make=_painted_plane)
    assert sheet.differences(tolerance=0.03, cycles_samples=128) == {}


def test_flat_glass_tints_as_in_cycles(scene):
    support.set_world((1, 1, 1))
    scene.cycles.max_bounces = 8
    tint = node("MixRGB", SHARE, (0.9, 0.4, 0.2), (0.2, 0.9, 0.6))
    clear = {"Roughness": 0, "Transmission_Weight": 1}
    shaders = {
        "Glass": node("BsdfGlass", tint, 0),
        "Transmission": node("BsdfPrincipled", tint, **clear),
        "thin wall": node("BsdfPrincipled", tint, Thin_Wall=True, **clear),
    }
    sheet = Sheet([material(shader, name) for name, shader in shaders.items()])
    assert sheet.differences(tolerance=0.05, cycles_samples=128) == {}


def test_a_cut_out_keeps_its_coverage_at_a_distance(scene):
    scene.render.film_transparent = True
    pixels = np.ones((512, 512, 4))
    pixels[..., 3] = np.random.default_rng(0).random((128, 128)).repeat(4, 0).repeat(4, 1) < 0.3
    leaves = node("TexImage", image=image("leaves", pixels))
    Sheet([material(node("MixShader", _cut(leaves["Alpha"], 0.5), CLEAR, RED))], pixels=37)
    picture = support.render()
    assert picture[..., 3].mean() == pytest.approx(0.3, abs=0.04)
    assert set(np.unique(picture[..., 3])) == {0, 1}


def test_a_cut_out_keeps_its_colour_at_a_distance(scene):
    scene.render.film_transparent = True
    pixels = np.full((512, 512, 4), 0.4)
    pixels[..., 3] = np.random.default_rng(0).random((512, 512)) < 0.4
    leaves = node("TexImage", image=image("leaves", pixels))
    glow = node("Emission", leaves["Color"])
    Sheet([material(node("MixShader", _cut(leaves["Alpha"], 0.5), CLEAR, glow))], pixels=37)
    picture = support.render()
    assert picture[picture[..., 3] == 1, :3].mean() == pytest.approx(0.133, rel=0.12)  # sRGB 0.4


def test_coverage_is_no_costlier_than_it_must_be():
    def coverage(shader):
        compiled = MaterialExporter().material(material(shader))
        return compiled.coverage, round(compiled.shadow_opacity, 3)

    solid = node("TexImage", image=image("solid", random_pixels(opaque=True)))
    fading = node("TexImage", image=image("fading", random_pixels()))
    assert coverage(_faded(solid["Alpha"])) == ("OPAQUE", 1)
    assert coverage(node("MixShader", SHARE, RED, node("BsdfDiffuse"))) == ("OPAQUE", 1)
    assert coverage(_faded(0.25)) == ("UNIFORM", 0.25)
    assert coverage(node("BsdfGlass", solid)) == ("UNIFORM", 1)
    assert coverage(_faded(fading["Alpha"])) == ("VARYING", 1)
    assert coverage(node("BsdfPrincipled", Transmission_Weight=SHARE)) == ("VARYING", 1)
    unlit = node("MixShader", node("LightPath")["Is Camera Ray"], CLEAR, RED)
    assert coverage(unlit) == ("VARYING", 0)  # bounces pass it, and the camera does not


def test_cut_outs_need_no_interpreter_and_match_cycles(scene):
    scene.render.film_transparent = True
    pixels = image("fading", random_pixels())
    plain = node("TexImage", image=pixels)
    turned = node(
        "TexImage", node("Mapping", UV, (0.2, 0.1, 0), (0, 0, 0.6), (2, 1, 1)), image=pixels
    )
    alphas = {
        "blended": plain["Alpha"],
        "clipped": _cut(plain["Alpha"], 0.4),
        "mapped": turned["Alpha"],
        "by brightness": plain["Color"],
        "steepened": node("Math", plain["Alpha"], 3, -1, operation="MULTIPLY_ADD", use_clamp=True),
    }
    materials = [material(_faded(alpha), name) for name, alpha in alphas.items()]
    materials.append(material(node("MixShader", plain["Alpha"], RED, CLEAR), "inverted"))
    assert [it.name for it in materials if not MaterialExporter().material(it).program.cutout] == []
    assert Sheet(materials).differences(tolerance=0.03, cycles_samples=128) == {}


def test_gltf_blend_modes_give_the_film_alpha_of_cycles(scene, tmp_path):
    texture = node("TexImage", image=image("fading", random_pixels(4, 4)))
    alphas = {"opaque": 1, "blend": texture["Alpha"]}
    alphas |= {f"mask {it}": _cut(texture["Alpha"], it) for it in (0.25, 0.5, 0.75)}
    sheet = Sheet(
        [material(node("BsdfPrincipled", texture, Alpha=it), name) for name, it in alphas.items()],
        pixels=16,
    )
    path = str(tmp_path / "modes.glb")
    bpy.ops.export_scene.gltf(filepath=path)
    bpy.data.batch_remove([*sheet.objects, *bpy.data.materials, *bpy.data.images])
    bpy.ops.import_scene.gltf(filepath=path)
    scene.render.film_transparent = True
    ours, theirs = support.render()[..., 3], support.render("CYCLES", 128)[..., 3]
    assert ((theirs > 0.3) & (theirs < 0.9)).mean() > 0.05
    assert (np.abs(ours - theirs) < 0.03).mean() > 0.99


@pytest.mark.parametrize("transparent_shadow", [True, False])
def test_shadows_of_cut_outs_and_light_path_tricks_match_cycles(transparent_shadow):
    black = node("Emission", (0, 0, 0))
    shaders = {
        "cut-out": node("MixShader", node("Math", SHARE, 0.5, operation="LESS_THAN"), CLEAR, black),
        "unlit": node("MixShader", node("LightPath")["Is Camera Ray"], CLEAR, black),
        "shadow only": node("MixShader", node("LightPath")["Is Shadow Ray"], CLEAR, black),
    }
    for index, (name, shader) in enumerate(shaders.items()):
        caster = material(shader, name)
        caster.use_transparent_shadow = transparent_shadow
        support.add_plane(caster, size=0.9, location=(index - 1, 0.5, 1))
    support.add_plane(material(node("BsdfDiffuse")), size=4)
    support.add_light("SUN", (0, 5, 5), energy=3, angle=0)
    support.add_camera((0, -0.01, 5), type="ORTHO", ortho_scale=3.3)
    assert support.agreement(support.render(), support.render("CYCLES", 16), 0.05) > 0.999
