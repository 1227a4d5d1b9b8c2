"""Drives a real Blender, with the zip installed. `./run test-window` sets it up and runs these."""

import os
import textwrap
from pathlib import Path

import pytest

from meshlet_renderer.tools.window import driver

HERE = Path(__file__).parent
SIZE = 720, 480
if not os.environ.get("MESHLET_WINDOW_TESTS"):
    collect_ignore_glob = ["test_*.py"]


class Window(driver.Blender):
    def __init__(self, started):
        vars(self).update(vars(started))
        self.load(HERE.parent / "blender" / "support.py")
        self.load(HERE / "stage.py")

    def do(self, source, **values):
        """Runs statements as if the cursor were over the viewport."""
        self.run("with in_view():\n" + textwrap.indent(textwrap.dedent(source), "  "), **values)

    def color_at(self, *points):
        """The names of the colours on screen where these points of the world are."""
        picture = self.picture()
        pixels = self.run("[pixel_of(point) for point in points]", points=points)
        return [name_of(picture[y, x]) for x, y in pixels]

    def selected(self):
        self.wait("is_settled()")
        return self.run("{each.name for each in bpy.context.view_layer.objects.selected}")

    def click(self, point, **modifiers):
        self.wait("is_settled()")
        self.run("click(pixel_of(point), **modifiers)", point=point, modifiers=modifiers)
        return self.selected()


def name_of(rgb):
    names = {(255, 0, 0): "red", (0, 255, 0): "green", (0, 0, 255): "blue", (0, 0, 0): "black"}
    return names.get(tuple(rgb.tolist()), tuple(rgb.tolist()))


@pytest.fixture(scope="session")
def home():
    with driver.installed() as folder:
        yield folder


@pytest.fixture(scope="session")
def started(home, request):
    with driver.window(home, SIZE, request.param) as blender:
        yield Window(blender)


def pytest_generate_tests(metafunc):
    """Tests marked `display` depend on Blender's display back end, and run on both."""
    if "started" in metafunc.fixturenames:
        both = metafunc.definition.get_closest_marker("display")
        backends = ["opengl", "vulkan"] if both else ["opengl"]
        metafunc.parametrize("started", backends, indirect=True, scope="session")


def pytest_configure(config):
    config.addinivalue_line("markers", "display: runs on Blender's Vulkan back end too")


@pytest.fixture
def blender(started):
    """An empty, black scene in Rendered mode, seen from -y, with overlays off."""
    logged = len(started.log())
    started.do("bpy.ops.wm.read_homefile(use_empty=True)")
    started.do("reset(); set_stage()")
    yield started
    started.wait("is_settled()")
    complaints = started.log()[logged:]
    assert "Traceback" not in complaints and "ERROR" not in complaints, complaints
    assert started.run("nothing_is_left_hidden()")


@pytest.fixture(params=["light", "heavy"])
def weight(request, blender):
    """In a heavy scene, our depth and IDs stand in for Blender's pass over the meshes."""
    if request.param == "heavy":
        blender.do("add_ballast()")
    return request.param
