"""Files that version 0.1.0 saved keep every setting. Never save these fixtures again."""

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
