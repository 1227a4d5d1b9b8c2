"""Nothing that Cycles draws is dropped in silence."""

import re
from operator import attrgetter
from pathlib import Path

import bpy
import pytest
import support
from export_support import in_render, in_viewport
from node_trees import material, node, wired

from meshlet_renderer.addon.export.differences import DIFFERENCES
from meshlet_renderer.addon.export.materials import MaterialExporter
from meshlet_renderer.addon.export.materials.tree import HANDLERS
from meshlet_renderer.addon.export.sync import SceneSync

MANUAL = Path(__file__).parents[2] / "docs" / "differences.md"


def surface(shader):
    return lambda: support.add_plane(material(shader))


def shown(source):
    return surface(node("Emission", source))


def world(source):
    return lambda: wired(bpy.context.scene.world, node("Background", source))


def changed(start, **settings):
    """A setting's name is its path from the object, with two underscores for a dot."""

    def build():
        made = start()
        for path, setting in settings.items():
            *owners, name = path.split("__")
            setattr(attrgetter(".".join(owners))(made) if owners else made, name, setting)

    return build


def the_scene():
    return bpy.context.scene


def the_layer():
    return bpy.context.view_layer


def the_camera():
    return bpy.context.scene.camera.data


def volume(kind, **settings):
    tree = support.add_plane(material(None)).active_material.node_tree
    made = tree.nodes.new(f"ShaderNode{kind}")
    tree.links.new(made.outputs[0], tree.nodes["Material Output"].inputs["Volume"])
    for name, value in settings.items():
        setattr(made, name, value)
    return made


def sculpting():
    support.add_primitive("cube").modifiers.new("", "MULTIRES")
    bpy.ops.object.mode_set(mode="SCULPT")


def subdivision():
    return support.add_plane().modifiers.new("", "SUBSURF")


def lens_without_rays():
    the_camera().dof.use_dof = True
    the_scene().meshlet.use_shadows = the_scene().meshlet.use_ambient_occlusion = False


def mist_in_the_viewport():
    the_layer().use_pass_mist = True
    tree = the_scene().compositing_node_group = bpy.data.node_groups.new("", "CompositorNodeTree")
    source, invert = map(tree.nodes.new, ("CompositorNodeRLayers", "CompositorNodeInvert"))
    tree.links.new(source.outputs["Mist"], invert.inputs["Color"])
    view = next(area for area in bpy.context.window.screen.areas if area.type == "VIEW_3D")
    view.spaces[0].shading.use_compositor = "ALWAYS"


CASES = {
    "A metal's edge tint": surface(node("BsdfPrincipled", Metallic=1, Specular_Tint=(1, 0, 0))),
    "A Beckmann": surface(node("BsdfRefraction", Roughness=0.3)),
    "Ashikhmin sheen": surface(node("BsdfSheen", distribution="ASHIKHMIN")),
    "The Toon": surface(node("BsdfToon")),
    "The Ray Portal": surface(node("BsdfRayPortal")),
    "The Specular": surface(node("EeveeSpecular")),
    "Shader to RGB": shown(node("ShaderToRGB", node("BsdfDiffuse"))),
    "A phase function": lambda: volume("VolumeScatter", phase="RAYLEIGH"),
    "More than one Bevel": shown(node("Bevel", 0.1, node("Bevel", 0.2))),
    "The Radial Tiling": shown(node("RadialTiling", node("TexCoord"))),
    "The Raycast": shown(node("Raycast")),
    "The Hosek": world(node("TexSky", sky_type="HOSEK_WILKIE")),
    "An attribute of": shown(node("Attribute", attribute_type="VIEW_LAYER")),
    "An attribute named": shown(node("Attribute", attribute_name="N")),
    "A Normal Map": changed(
        shown(node("NormalMap", base="ORIGINAL")), active_material__displacement_method="BOTH"
    ),
    "Ambient Occlusion's": shown(node("AmbientOcclusion", inside=True)),
    "More than one Ambient": shown(node("AmbientOcclusion", node("AmbientOcclusion", Distance=2))),
    "Light Path's": shown(node("LightPath")["Glossy Depth"]),
    "Light Path in": world(node("LightPath")["Is Glossy Ray"]),
    "A world's Window": world(node("TexCoord")["Window"]),
    "Shadow Catcher": changed(support.add_plane, is_shadow_catcher=True),
    "The shadow terminator": changed(support.add_plane, shadow_terminator_shading_offset=0.2),
    "Adaptive": changed(subdivision, use_adaptive_subdivision=True),
    "Shadow Caustics": changed(support.add_light, data__cycles__is_caustics_light=True),
    "Rolling Shutter": changed(
        the_scene, render__use_motion_blur=True, cycles__rolling_shutter_type="TOP"
    ),
    "A custom camera": changed(the_camera, type="CUSTOM"),
    "Multires": sculpting,
    "Transparent Glass": changed(
        the_scene, render__film_transparent=True, cycles__film_transparent_glass=True
    ),
    "Fast GI": changed(the_scene, cycles__use_fast_gi=True),
    "Simplify": changed(the_scene, render__use_simplify=True, cycles__use_camera_cull=True),
    "A world that": changed(the_scene, world__cycles__use_shadows=False),
    "A world's AOV": lambda: the_scene().world.node_tree.nodes.new("ShaderNodeOutputAOV"),
    "Light groups": lambda: the_layer().lightgroups.add(),
    "Volume Indirect": changed(the_layer, cycles__use_pass_volume_indirect=True),
    "Depth of field": lens_without_rays,
    "A pass in the viewport": mist_in_the_viewport,
}


def problems(depsgraph):
    sync = SceneSync()
    sync.update(depsgraph)
    sync.scene(wait=True)
    found = sync.problems
    sync.close()
    return found


@pytest.mark.parametrize("difference", DIFFERENCES, ids=attrgetter("name"))
def test_each_difference_gives_its_own_warning_and_no_other(difference):
    support.add_camera()
    (build,) = (it for start, it in CASES.items() if difference.name.startswith(start))
    build()
    (warning,) = (in_render if "RENDER" in difference.places else in_viewport)(problems)
    assert warning.endswith(f"{difference.name} {difference.outcome}")


def test_an_ordinary_scene_gives_no_warning():
    support.add_camera()
    support.add_light()
    support.add_primitive("cube", support.principled(metallic=1)).modifiers.new("", "SUBSURF")
    world(node("TexSky"))()
    assert in_render(problems) == in_viewport(problems) == []


def test_every_linked_duplicate_is_named():
    first = support.add_plane(name="A", is_shadow_catcher=True)
    support.add_object("B", first.data, is_shadow_catcher=True)
    assert [problem[0] for problem in in_viewport(problems)] == ["A", "B"]


def test_the_manual_lists_the_same():
    rows = re.findall(r"^\| (.+?) \| (.+?) \|$", MANUAL.read_text("utf-8"), re.MULTILINE)
    assert [row for row in rows if row != ("what", "here")] == [it[:2] for it in DIFFERENCES]


def test_every_node_is_supported_or_gives_a_warning():
    tree = bpy.data.materials.new("All").node_tree
    abstract = "ShaderNode", "ShaderNodeTree", "ShaderNodeCustomGroup"
    for name in dir(bpy.types):
        made = name.startswith("ShaderNode") and name not in abstract and tree.nodes.new(name)
        if made and made.outputs and made.type not in HANDLERS:
            shown = material(node(name, node("TexNoise")))  # or Blender would fold it away
            # Blender 5.3 refuses to link EEVEE's per-light nodes to an output, for any engine.
            if bpy.app.version < (5, 3) or shown.node_tree.links[-1].is_valid:
                assert MaterialExporter().material(shown).problems, name
