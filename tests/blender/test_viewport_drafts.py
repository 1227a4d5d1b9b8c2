"""How drafts keep a slow device interactive."""

import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from meshlet_renderer.addon.viewport.draft_size import DIVISORS, DraftSize
from meshlet_renderer.addon.viewport.outlines import Highlights
from meshlet_renderer.addon.viewport.painter import Painter, Request
from meshlet_renderer.native_bridge.geometry.hierarchy.build import build_hierarchy
from meshlet_renderer.native_bridge.geometry.meshlets.build import build_geometry
from meshlet_renderer.native_bridge.geometry.storage.cache import GeometryCache
from meshlet_renderer.native_bridge.geometry.storage.pages import paginate
from meshlet_renderer.native_bridge.resident.pages import streamer
from meshlet_renderer.native_bridge.scene.procedural import bumpy_sphere, look_at, make_scene
from meshlet_renderer.native_bridge.scene.settings import Settings


def settled(full_size_ms, geometry_ms=1.0, size=None):
    size, seen = size or DraftSize(budget_ms=33), []
    for _ in range(8):
        size.learn({"cull": geometry_ms, "shade": full_size_ms / size.divisor**2})
        seen.append(size.divisor)
    assert len(set(seen[2:])) == 1
    return size


@pytest.mark.parametrize("full_size_ms", [5, 31, 33, 70, 150, 900])
def test_drafts_settle_on_the_finest_size_that_fits_their_budget(full_size_ms):
    expected = next(divisor for divisor in DIVISORS if 1 + full_size_ms / divisor**2 <= 33)
    assert settled(full_size_ms).divisor == expected


def test_drafts_sharpen_again_and_ignore_one_slow_frame():
    size = settled(5, size=settled(900))
    size.learn({"shade": 4000})
    assert size.divisor == 1


def test_drafts_stay_sharp_where_fewer_pixels_would_not_help():
    assert settled(40, geometry_ms=200).divisor == 1


@pytest.mark.parametrize("has_levels", [False, True])
def test_many_small_triangles_make_drafts_coarse_only_if_they_have_levels(has_levels):
    size = DraftSize(budget_ms=33)
    size.learn({"software": 120, "shade": 10}, has_levels)
    assert size.divisor == (2 if has_levels else 1)


def test_the_still_picture_after_coarse_drafts_has_the_full_size(monkeypatch):
    learn = DraftSize.learn  # on a quick GPU, pixels are too small a part of the time to count
    monkeypatch.setattr(DraftSize, "learn", lambda size, *_, **__: learn(size, {"shade": 100}))
    scene, still = make_scene([build_geometry(bumpy_sphere(20))]), Settings(view="NORMAL")
    draft = replace(still, is_draft=True, max_peels=1)
    with closing(Painter(draft_ms=33)) as painter:
        for step in range(3):
            camera = look_at((step, 0, -4), (0, 0, 0), 640, 480)
            request = Request(scene, np.uint32([1]), camera, draft, still)
            painter.ask(request, Highlights(), patience=60)
        assert painter.take().preview.color.shape[1] < 640
        painter.refine(request)
        while painter.is_busy:
            time.sleep(0.01)
        assert painter.take().preview.color.shape == (480, 640, 4)


def test_a_view_at_rest_is_drawn_again_until_its_pages_are_there(tmp_path, monkeypatch):
    monkeypatch.setattr(streamer, "_STEP_WORDS", (1 << 15, 1 << 15))
    monkeypatch.setattr(streamer, "_STILL_SECONDS", 0)
    with GeometryCache(tmp_path, 0).write_pages("ball") as writer:
        writer.add(paginate(build_hierarchy(bumpy_sphere(150))))
        ball = writer.finish()
    still = Settings(view="NORMAL", samples=2)
    moving = replace(still, is_draft=True, samples=1, lod_error=0.5)
    camera = look_at((0, 0, 3), (0, 0, 0), 128, 128)
    request = Request(make_scene([ball]), np.ones(1, np.uint32), camera, moving, still)
    with closing(Painter(draft_ms=1e6)) as painter:
        painter.ask(request, Highlights(), 0)
        painter.refine(request)
        while painter.is_busy:
            time.sleep(0.01)
        picture = painter.take()
    assert picture.samples == 2 and not picture.preview.is_sharpening
    assert picture.preview.stats["streamed_bytes"] == ball.nbytes
