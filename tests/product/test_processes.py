"""What only a fresh process shows: start-up, machines without Vulkan, and installed packages."""

import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import tomllib
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("bpy"), reason="needs bpy")

ROOT = Path(__file__).resolve().parents[2]
COMMAND = (sys.executable, "-m", "meshlet_renderer.cli")
RENDER = ("render", "model.obj", "-o", "out.png", "--size", "32x32", "--samples", "1")
F12 = """
scene = bpy.context.scene
scene.render.engine, scene.render.resolution_percentage = "MESHLET", 2
bpy.ops.render.render()
"""


@pytest.fixture
def call(tmp_path):
    """Runs a command in a folder of its own, with Blender's meshoptimizer as users have it."""
    (tmp_path / "model.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    base = {key: value for key, value in os.environ.items() if not key.startswith("MESHLET_")}
    base |= {"BLENDER_USER_RESOURCES": str(tmp_path / "blender")}

    def run(*command, status=0, **environment):
        done = subprocess.run(
            command, cwd=tmp_path, env=base | environment, capture_output=True, text=True
        )
        output = done.stdout + done.stderr
        assert done.returncode == status and "Traceback" not in output, output
        assert "Warning:" not in output, output
        return output

    return run


def runtime_files():
    patterns = ["addon/**/*.py", "cli/*.py", "native_bridge/**/*.py", "shaders/include/**/*.*"]
    paths = [path for pattern in [*patterns, "shaders/spv/*.spv"] for path in ROOT.glob(pattern)]
    return {path.relative_to(ROOT).as_posix() for path in paths}


def test_importing_the_package_does_not_import_blender(call):
    script = "import sys, meshlet_renderer.native_bridge.renderer, meshlet_renderer.cli.main"
    call(sys.executable, "-c", f"{script}; assert 'bpy' not in sys.modules")


def test_registering_imports_nothing_heavy(call):
    script = """
import json, sys, bpy, meshlet_renderer
before = set(sys.modules)
meshlet_renderer.register()
print(json.dumps(sorted(set(sys.modules) - before)))
"""
    imported = json.loads(call(sys.executable, "-c", script).splitlines()[0])
    heavy = ("numpy", "vulkan", "native_bridge", "addon.export")
    assert "meshlet_renderer.addon.engine" in imported
    assert not [name for name in imported if any(word in name for word in heavy)]


def test_exiting_with_a_live_renderer_is_clean(call):
    script = "import bpy, meshlet_renderer; meshlet_renderer.register()"
    keep = "bpy.context.scene.render.use_persistent_data = True"
    assert "Error" not in call(sys.executable, "-c", f"{script}; {keep}{F12}")


def test_the_shared_device_closes_at_exit_without_the_add_on(call):
    script = """
import atexit
atexit.register(lambda: print(device.usable))  # registered first, so it runs last
from meshlet_renderer.native_bridge import devices
device = devices.shared()
"""
    assert call(sys.executable, "-c", script).splitlines()[0] == "False"


def test_ctrl_c_ends_a_video_and_keeps_the_earlier_one(call, tmp_path):
    (tmp_path / "out.mp4").write_text("earlier")
    command = [*COMMAND, *RENDER, "-o", "out.mp4", "--frames", "1..1000000"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            next(line for line in process.stdout if "Video append frame" in line)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.obj", "out.mp4"]
    assert (tmp_path / "out.mp4").read_text() == "earlier"


@pytest.mark.parametrize("library", ["_multiarray_umath", "bpy/__init__", "libvulkan_lvp"])
def test_ctrl_c_ends_the_command_as_it_starts(call, tmp_path, library):
    with subprocess.Popen([*COMMAND, *RENDER], cwd=tmp_path, stderr=subprocess.PIPE) as process:
        while library not in Path(f"/proc/{process.pid}/maps").read_text():
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (130, b"")
    assert [path.name for path in tmp_path.iterdir()] == ["model.obj"]


def test_with_no_driver_the_commands_say_what_to_do(call):
    for arguments in (["doctor"], RENDER):
        output = call(*COMMAND, *arguments, status=1, VK_LOADER_DRIVERS_DISABLE="*")
        assert "Install your graphics card's current driver" in output


def test_with_no_loader_the_addon_registers_and_says_what_to_do(call, tmp_path):
    (tmp_path / "vulkan.py").write_text("raise OSError('Cannot find Vulkan SDK version')")
    script = """
import bpy, meshlet_renderer
meshlet_renderer.register()
print(meshlet_renderer.addon.ui.status.health("").problems)
"""
    assert "Vulkan is not installed. Install" in call(sys.executable, "-c", script)


def test_the_demo_renders_tens_of_millions_of_triangles(call, tmp_path):
    assert "39,321,602" in call(ROOT / "run", "demo", "--size", "64x36", "--samples", "1")
    assert (tmp_path / "demo.png").stat().st_size


def test_the_spinning_demo_builds_its_one_mesh_once(call, tmp_path):
    call(ROOT / "run", "demo", "--spin", "--frames", "1..2", "--size", "64x36", "--stats", "s.json")
    stats = json.loads((tmp_path / "s.json").read_text())
    assert (stats["instances"]["total"], stats["meshes_built"]) == (200, 0)
    assert (tmp_path / "demo.mp4").stat().st_size


def test_each_zip_holds_the_addon_and_its_platforms_wheels(zips):
    for path, platform in zip(zips, ("manylinux", "win_amd64"), strict=True):
        names = set(zipfile.ZipFile(path).namelist())
        assert names >= runtime_files() | {"LICENSE", "__init__.py"}
        assert not [name for name in names if name.startswith(("tests", "tools", ".", "docs"))]
        cffi = sorted(name for name in names if name.startswith("wheels/cffi"))
        assert [name.split("-")[2] for name in cffi] == ["cp313", "cp314"]
        assert all(platform in name for name in cffi)


def test_the_index_offers_each_zip_to_its_platform(zips):
    offers = json.loads((zips[0].parent / "index.json").read_text())["data"]
    assert {(*offer["platforms"], offer["archive_url"]) for offer in offers} == {
        ("linux-x64", f"./{zips[0].name}"),
        ("windows-x64", f"./{zips[1].name}"),
    }


def test_the_zip_installs_offline_and_renders(call, zips):
    script = f"""
import sys, bpy
assert not bpy.app.online_access
bpy.ops.extensions.package_install_files(filepath={str(zips[0])!r}, repo="user_default")
sys.path.sort(key=lambda path: "extensions" not in path)  # this environment has the wheels too
{F12}
assert sys.modules["bl_ext.user_default.meshlet_renderer"].last_stats()["triangles"]["total"] == 12
assert "meshlet_renderer" not in sys.modules
assert all("extensions" in sys.modules[name].__file__ for name in ("vulkan", "_cffi_backend"))

import laspy, mapbox_earcut, plyfile, pye57, pyproj
points = laspy.create()
points.x = points.y = points.z = range(50)
points.write("points.laz")
assert all("extensions" in it.__file__ for it in (laspy, mapbox_earcut, plyfile, pye57, pyproj))
assert "extensions" in sys.modules["lazrs"].__file__
addon = "bl_ext.user_default.meshlet_renderer"
sys.modules[addon + ".native_bridge.geometry.processes"].WORTHWHILE = True
bpy.ops.meshlet.link_model(filepath="points.laz")
bpy.ops.render.render()
assert sys.modules[addon].last_stats()["instances"]["total"] == 2
"""
    call(sys.executable, "-c", script)


def test_pip_installs_from_a_git_url_and_renders_elsewhere(call, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".env", ".git", ".*_cache"))
    git = ("git", "-C", source, "-c", "user.name=Test", "-c", "user.email=test@example.org")
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        call(*git, *arguments)
    pip, alone = (sys.executable, "-m", "pip"), ("--no-deps", "--no-index")
    call(*pip, "wheel", *alone, "--no-build-isolation", f"git+{source.as_uri()}")
    shutil.rmtree(source)
    call(*pip, "install", *alone, "--target", site, *tmp_path.glob("*.whl"))

    assert all((site / "meshlet_renderer" / name).exists() for name in runtime_files())
    path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    where = "import meshlet_renderer; print(meshlet_renderer.__file__)"
    assert str(site) in call(sys.executable, "-c", where, PYTHONPATH=path)
    assert "Wrote out.png" in call(site / "bin" / "meshlet-render", *RENDER, PYTHONPATH=path)


def test_the_manifest_and_the_pip_package_agree():
    manifest = tomllib.loads((ROOT / "blender_manifest.toml").read_text())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert manifest["version"] == project["version"]
    vulkan = next(name for name in project["dependencies"] if name.startswith("vulkan"))
    assert any(f"/{vulkan.replace('==', '-')}-" in wheel for wheel in manifest["wheels"])
