"""Files that earlier releases saved keep every setting. Never save these fixtures again."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("bpy"), reason="needs bpy")

SAVED = Path(__file__).parent / "saved_by_0_1"
ADDON = "bl_ext.user_default.meshlet_renderer"
PREFERENCES = {
    "device": "llvmpipe", "memory_budget": 2 / 32, "cache_dir": "/scratch/géométrie",
    "cache_size": 4 / 32,
}  # fmt: skip
# No value is a default.
VALUES = {
    "samples": 9, "viewport_samples": 10, "software_limit": 6, "min_size": 0.3125,
    "lod_error": 0.375, "viewport_lod_error": 0.40625, "layers": 22, "max_peels": 15,
    "xray_alpha": 0.5, "use_culling": False, "use_shadows": False, "use_ambient_occlusion": False,
    "use_depth_of_field": False, "use_hover": False, "use_fast_overlays": False,
}  # fmt: skip
# The ten scenes take each setting's items in turn.
ITEMS = {
    "view": "SHADED MESHLET TRIANGLE INSTANCE RASTER OVERDRAW DEPTH NORMAL LAYERS LOD",
    "raster": "AUTO SOFTWARE HARDWARE",
    "hardware_path": "AUTO MESH_SHADER VERTEX_PULLING",
    "occlusion": "OFF ID_PREPASS TWO_PASS",
    "prepass_resolution": "FULL HALF QUARTER",
}
SCRIPT = f"""
import json, bpy
bpy.ops.wm.read_userpref()
bpy.ops.wm.open_mainfile(filepath={str(SAVED / "scenes.blend")!r})
own = bpy.context.preferences.addons[{ADDON!r}].preferences
found = {{"preferences": {{name: getattr(own, name) for name in {[*PREFERENCES]}}}}}
for scene in bpy.data.scenes:
    found[scene.name] = {{name: getattr(scene.meshlet, name) for name in {[*VALUES, *ITEMS]}}}
    found[scene.name]["engine"] = scene.render.engine
open("found.json", "w").write(json.dumps(found))
"""


def test_a_file_and_preferences_from_0_1_open_intact(zips, tmp_path):
    shutil.unpack_archive(zips[0], tmp_path / "extensions" / "user_default" / "meshlet_renderer")
    (tmp_path / "config").mkdir()
    shutil.copy(SAVED / "userpref.blend", tmp_path / "config")
    environment = os.environ | {"BLENDER_USER_RESOURCES": str(tmp_path)}
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment, check=True)

    found = json.loads((tmp_path / "found.json").read_text())
    assert found["preferences"] == PREFERENCES
    for number in range(10):
        items = {name: (words.split() * 10)[number] for name, words in ITEMS.items()}
        assert found[f"Scene {number}"] == VALUES | items | {"engine": "MESHLET"}


SITE = """
import json, os, bpy, numpy, meshlet_renderer
meshlet_renderer.register()

def coverage(scene):
    found, bpy.context.window.scene = [], scene
    for frame in (1, 2):
        scene.frame_set(frame)
        bpy.ops.render.render()
        bpy.data.images["Render Result"].save_render(os.path.abspath("out.png"), scene=scene)
        pixels = numpy.array(bpy.data.images.load(os.path.abspath("out.png")).pixels)
        found.append((pixels[3::4] > 0.5).mean())
    return found

bpy.ops.wm.append(directory=os.path.abspath("job/site.blend/Scene"), filename="Scene")
found = {"appended": coverage(bpy.data.scenes["Scene.001"])}
bpy.ops.wm.open_mainfile(filepath="job/site.blend")
scene, roof = bpy.context.scene, bpy.data.objects["roof"].meshlet
found["model"] = [roof.source, roof.origin[:], roof.material.name]
names = "view show_silhouettes show_creases show_wires crease_angle bounces use_denoising"
found["settings"] = [getattr(scene.meshlet, name) for name in names.split()]
found["opened"] = coverage(scene)
bpy.ops.wm.save_as_mainfile(filepath=os.path.abspath("moved.blend"))
bpy.ops.wm.open_mainfile(filepath=os.path.abspath("moved.blend"))
found["saved elsewhere"] = coverage(scene := bpy.context.scene)
bpy.ops.object.delete()
found["without the plane"] = coverage(scene)
open("found.json", "w").write(json.dumps(found))
"""


def test_a_linked_model_and_a_keyed_section_from_0_2_open_intact(tmp_path):
    """The plane cuts a sloping roof at half its height, and then at three quarters."""
    shutil.copytree(SAVED.with_name("saved_by_0_2"), tmp_path / "job")
    environment = os.environ | {"MESHLET_CACHE_DIR": str(tmp_path / "cache")}
    subprocess.run([sys.executable, "-c", SITE], cwd=tmp_path, env=environment, check=True)
    assert json.loads((tmp_path / "found.json").read_text()) == {
        "model": ["//roof.ply", [512_000, 5_403_000, 0], "Slate"],
        "settings": ["SOLID", True, True, True, 0.25, 7, False],
        **{how: [0.5, 0.75] for how in ("appended", "opened", "saved elsewhere")},
        "without the plane": [1, 1],
    }
