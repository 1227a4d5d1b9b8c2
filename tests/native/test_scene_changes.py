"""The device follows any series of scenes, and uploads only the rows that their history names."""

import weakref
from dataclasses import replace

import numpy as np
import pytest
from drawing import UNLIT, pixel_camera, square

from meshlet_renderer.native_bridge.materials import plain
from meshlet_renderer.native_bridge.renderer import Renderer
from meshlet_renderer.native_bridge.resident.device_scene import DeviceScene
from meshlet_renderer.native_bridge.scene.changes import NO_ROWS, ChangedRows
from meshlet_renderer.native_bridge.scene.procedural import make_scene, translations

COUNT = 2000


@pytest.fixture
def field():
    """Squares of a pixel, of which the edits below bring some into view."""
    return make_scene(
        [square(), square(2)],
        translations([(-9, -9, -1)] * COUNT),
        geometry=np.arange(COUNT) % 2,
        materials=[plain.emissive("White", (1, 1, 1))],
    )


def moved(scene, row, x, y):
    transforms = scene.instances.transforms.copy()
    transforms[row, :2, 3] = x, y
    return replace(scene, instances=replace(scene.instances, transforms=transforms))


def edits(scene, count):
    rng = np.random.default_rng(0)
    for step in range(count):
        row = int(rng.integers(COUNT))
        after, replaced = moved(scene, row, *rng.integers(30, size=2)), NO_ROWS
        if step % 7 == 3:
            after = replace(after, geometries=[scene.geometries[0], square(1 + step % 4)])
            replaced = np.array([1])
        scene = after.following(scene, ChangedRows(np.array([row]), replaced))
        yield scene


def picture(renderer, scene):
    return renderer.render(scene, pixel_camera(32, 32), UNLIT).color


def test_renderers_may_skip_scenes_go_back_and_share_them(field):
    scenes = list(edits(field, 40))
    scenes.append(moved(scenes[-1], 5, 3, 3))  # made without a history
    with Renderer() as first, Renderer() as second:
        for renderer, index in [(first, 0), (second, 1), (first, 1), (first, 9), (second, 38),
                                (first, 4), (second, 40), (second, 39)]:  # fmt: skip
            with Renderer() as fresh:
                expected = picture(fresh, scenes[index])
            assert expected.any()
            np.testing.assert_array_equal(picture(renderer, scenes[index]), expected)


def test_a_move_uploads_one_row_and_leaves_other_versions(field, device, monkeypatch):
    with DeviceScene(device) as resident:
        resident.update(field)
        before, written = resident.versions, []
        monkeypatch.setattr(device, "write", lambda _, rows, at=0: written.append(rows.nbytes))
        resident.update(next(edits(field, 1)))
        assert written == [48]
        assert resident.versions.transforms is not before.transforms
        assert resident.versions._replace(transforms=before.transforms) == before


def test_a_scene_keeps_no_earlier_one_alive(field):
    series = edits(field, 3)
    first = weakref.ref(next(series))
    last = next(series)
    assert first() is None
    assert len(last.rows_changed_since(field).transforms) == 2
