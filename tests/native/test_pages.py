from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from drawing import UNLIT, assert_counts_add_up
from meshes import random_mesh, read, torus

from meshlet_renderer.native_bridge import devices
from meshlet_renderer.native_bridge.errors import MeshletError
from meshlet_renderer.native_bridge.geometry.analytic.points import build_points
from meshlet_renderer.native_bridge.geometry.hierarchy.build import build_hierarchy
from meshlet_renderer.native_bridge.geometry.model import NONE, Attribute, Geometry, PointCloud
from meshlet_renderer.native_bridge.geometry.storage.cache import GeometryCache
from meshlet_renderer.native_bridge.geometry.storage.cuts import Tables, cut_of
from meshlet_renderer.native_bridge.geometry.storage.pages import HEADER_WORDS, paginate
from meshlet_renderer.native_bridge.layout import struct
from meshlet_renderer.native_bridge.materials import inputs, shaders
from meshlet_renderer.native_bridge.materials.build import build_material
from meshlet_renderer.native_bridge.passes.lighting.lamps import distant_light
from meshlet_renderer.native_bridge.renderer import Renderer
from meshlet_renderer.native_bridge.resident.pages import arena, streamer
from meshlet_renderer.native_bridge.scene.procedural import look_at, make_scene, translations
from meshlet_renderer.native_bridge.scene.settings import Settings

NEAR = look_at((1.2, -0.9, 0.9), (0.6, 0.3, 0), 192, 128, up=(0, 0, 1), half_width=0.4)
FAR = look_at((0, -4, 3), (0, 0, 0), 192, 128, up=(0, 0, 1), half_width=0.35)
ONE_PIXEL = replace(UNLIT, lod_error=1.0)


@cache
def ring():
    mesh = torus(np.random.default_rng(0), 300, 200, noise=0.001)
    uvs = mesh.attributes["uv"]
    return build_hierarchy(replace(mesh, attributes={"paint": uvs}))


@cache
def cloud():
    rng = np.random.default_rng(0)
    places = torus(rng, 400, 250).positions
    paint = Attribute("POINT", rng.random((len(places), 4), np.float32))
    return build_points(PointCloud(places, attributes={"paint": paint}, radii=0.006))


def paged(geometry, folder):
    with GeometryCache(folder, 1 << 30).write_pages("model") as writer:
        writer.add(paginate(geometry))
        return writer.finish()


def painted(geometry, *transforms):
    color = inputs.attribute("paint")[0] * (inputs.normal() * 0.5 + 0.5)
    material = build_material("Paint", shaders.emission(color))
    return make_scene([geometry], *transforms, materials=[material])


def sunlit(geometry):
    sun = distant_light(np.array([1.0, 0.2, 0.3]), (1, 1, 1), 3.0, 0.01)
    return make_scene([geometry], lights=[sun])


@pytest.fixture
def room(monkeypatch):
    """Limits the pages' memory, and leaves the frame all that it needs."""
    return lambda size: monkeypatch.setattr(streamer, "_LARGEST_ARENA", size)


def corners_of(geometry, cut):
    """The finest triangles of a cut, read from the file."""
    found = []
    count = cut.header["detailCount"][0]
    pages = [geometry.read(number).words for number in cut.pages]
    for meshlet, owner in zip(cut.arrays["meshlets"][:count], cut.owners, strict=False):
        vertices, triangles = meshlet["counts"] & 0xFF, meshlet["counts"] >> 8 & 0xFF
        words = pages[owner][meshlet["topology"] :]
        local = words[vertices:].view(np.uint8)[: 3 * triangles] & 0x7F
        found.append(pages[owner][HEADER_WORDS:].reshape(-1, 3)[words[local]])
    return np.concatenate(found).view(np.float32).reshape(-1, 3, 3)


def edges_cancel_once(corners):
    """Each edge is crossed exactly as often in one direction as in the other."""
    keys = corners.view(np.uint32).astype(np.uint64) @ np.array(
        [1 << 32, 1, 0x9E3779B97F4A7C15], "u8"
    )
    ends = np.roll(keys, 1, axis=1)
    return np.array_equal(np.sort(keys * 3 + ends, axis=None), np.sort(ends * 3 + keys, axis=None))


def volume_of(corners):
    return np.linalg.det(corners.astype(np.float64)).sum() / 6


@pytest.mark.parametrize("seed", range(12))
def test_each_page_holds_its_meshlets_as_they_were(seed):
    geometry = build_hierarchy(mesh := random_mesh(np.random.default_rng(seed), largest=70))
    piece = paginate(geometry)
    assert sorted(np.concatenate(piece.members)) == list(range(len(geometry.arrays["meshlets"])))
    for (_, meshlets, words), members in zip(piece.pages, piece.members, strict=True):
        own, header = words[:HEADER_WORDS].view(struct("PageHeader")), geometry.header.copy()
        for name in "normals", "seams", "meshletCount":
            header[name] = own[name]
        arrays = {
            "meshlets": meshlets,
            "positions": words[HEADER_WORDS:].view(np.float32).reshape(-1, 3),
            "topology": words,
            "shading": words[own["shading"][0] :],
        }
        new = read(Geometry(header, arrays, 1), np.arange(len(members)))
        old = read(geometry, members)
        for field in "corners", "slots", "flat":
            np.testing.assert_array_equal(getattr(new, field), getattr(old, field))
        for name in mesh.attributes:
            np.testing.assert_array_equal(new.attribute(name), old.attribute(name))
        if mesh.normals:
            np.testing.assert_array_equal(new.normals(), old.normals())


def test_any_mix_of_pages_is_one_closed_surface(tmp_path):
    geometry, rng = paged(ring(), tmp_path), np.random.default_rng(1)
    levels = geometry.index["level"]
    sizes = set()
    for missing in (0, 0.03, 0.1, 0.1, 0.3, 0.3, 0.6):
        pages = np.flatnonzero((rng.random(len(levels)) >= missing) | (levels > 3))
        cut = cut_of(geometry, pages, [Tables(*geometry.read(it)[:2]) for it in pages])
        corners = corners_of(geometry, cut)
        assert edges_cancel_once(corners)
        assert volume_of(corners) == pytest.approx(2 * np.pi**2 * 0.4**2, rel=0.02)
        sizes.add(len(corners))
    assert max(sizes) == ring().triangle_count and len(sizes) > 4


@pytest.mark.parametrize("model", [ring, cloud])
@pytest.mark.parametrize("error", [0.0, 1.0])
def test_a_paged_picture_equals_the_resident_one(renderer, tmp_path, model, error):
    places = translations([(0, 0, 0), (-3, 6, -2), (-9, 30, -14)], [1, -1.5, 2])
    geometry, settings = paged(model(), tmp_path), replace(UNLIT, lod_error=error)
    for camera in NEAR, FAR, replace(FAR, orthographic=True, window=(-1.5, 1.5, -1, 1)):
        resident = renderer.render(painted(model(), places), camera, settings)
        streamed = renderer.render(painted(geometry, places), camera, settings)
        assert resident.color[..., :3].std() > 0.05
        np.testing.assert_array_equal(streamed.color, resident.color)
        assert_counts_add_up(streamed.stats)
        for kind in "triangles", "points":
            assert streamed.stats[kind]["total"] == resident.stats[kind]["total"]
        assert resident.stats["streamed_bytes"] == 0 < streamed.stats["streamed_bytes"]


def test_full_detail_that_does_not_fit_is_drawn_in_tiles(renderer, tmp_path, room):
    models = [paged(ring(), tmp_path / str(number)) for number in range(4)]
    camera = look_at((0, 0, 20), (0, 0, 0), 384, 64, half_width=0.6)
    whole = painted(ring(), translations([(x, 0, 0) for x in (-9, -3, 3, 9)]))
    instances = replace(whole.instances, geometry=np.arange(4, dtype=np.uint32))
    scene = replace(whole, geometries=models, instances=instances)
    resident = renderer.render(whole, camera, UNLIT)
    room(2 * models[0].nbytes)
    streamed = renderer.render(scene, camera, UNLIT)
    assert streamed.stats["tiles"] > 1 and streamed.stats["page_error"] == 0
    assert streamed.stats["streamed_bytes"] <= 2 * models[0].nbytes
    assert (abs(streamed.color - resident.color).max(axis=-1) > 1e-2).mean() < 1e-3

    renderer.close()
    room(models[0].nbytes // 8)
    coarse = renderer.render(scene, camera, UNLIT)
    assert 0 < coarse.stats["page_error"] < 4
    assert abs(coarse.color - resident.color).mean() < 0.01


def test_rays_meet_the_same_cut_whatever_was_drawn_before(renderer, tmp_path, room):
    geometry, settings = (
        paged(ring(), tmp_path),
        Settings(lod_error=1.0, bounces=1, use_denoising=False),
    )
    exact = replace(settings, lod_error=0.0)
    resident = renderer.render(sunlit(ring()), FAR, exact).color
    np.testing.assert_array_equal(renderer.render(sunlit(geometry), FAR, exact).color, resident)

    renderer.close()
    room(geometry.nbytes // 2)
    scene = sunlit(geometry)
    alone = renderer.render(scene, FAR, settings).color
    renderer.render(scene, NEAR, exact)
    renderer.refine(scene, NEAR, settings, 0)
    np.testing.assert_array_equal(renderer.render(scene, FAR, settings).color, alone)
    unshadowed = renderer.render(scene, FAR, replace(settings, use_shadows=False)).color
    assert abs(alone - resident).mean() < 0.2 * abs(unshadowed - resident).mean()


def test_a_viewport_sharpens_to_the_resident_picture(renderer, tmp_path, monkeypatch):
    monkeypatch.setattr(streamer, "_STEP_WORDS", (1 << 15, 1 << 17))
    scene, draft = painted(paged(ring(), tmp_path)), replace(ONE_PIXEL, is_draft=True)
    resident = renderer.refine(painted(ring()), NEAR, draft, 0).color.astype(np.float32)
    errors, is_sharpening = [], True
    while is_sharpening:
        preview = renderer.refine(scene, NEAR, draft, 0)
        is_sharpening = preview.is_sharpening
        errors.append(abs(preview.color - resident).mean())
    assert len(errors) > 3 and 0.05 > errors[0] > errors[2] > errors[-1] == 0


def test_renderers_that_crowd_out_each_others_pages_still_draw_their_own(renderer, tmp_path, room):
    geometry = paged(ring(), tmp_path)
    room(geometry.nbytes // 2)
    scene, other_side = painted(geometry), look_at((-1, 0, 1), (-1, 0, 0), 192, 128, half_width=0.3)
    settings = replace(UNLIT, lod_error=0.5)
    with Renderer() as other:
        first = renderer.render(scene, NEAR, settings)
        second = other.render(scene, other_side, settings)
        assert first.stats["streamed_bytes"] + second.stats["streamed_bytes"] > geometry.nbytes / 2
        np.testing.assert_array_equal(renderer.render(scene, NEAR, settings).color, first.color)


def test_the_pages_buffer_grows_with_the_view_for_all_its_renderers(
    renderer, tmp_path, monkeypatch
):
    monkeypatch.setattr(arena, "_SMALLEST", 0)
    geometry, coarse = paged(ring(), tmp_path), replace(UNLIT, lod_error=8.0)
    scene = painted(geometry)
    small = renderer.render(scene, FAR, coarse)
    with Renderer() as other:
        full = other.render(scene, FAR, UNLIT)
        assert full.stats["streamed_bytes"] > 8 * small.stats["streamed_bytes"]
    again = renderer.render(scene, FAR, coarse)
    np.testing.assert_array_equal(again.color, small.color)
    assert again.stats["memory_bytes"] > small.stats["memory_bytes"]


def test_pages_stay_within_the_budget_and_are_freed(renderer, tmp_path):
    folders = [tmp_path / str(number) for number in range(12)]
    models = [paged(ring(), folder) for folder in folders]
    places = translations([(3 * (it % 4) - 4.5, 3 * (it // 4), -3) for it in range(12)])
    scene = make_scene(models, places, geometry=np.arange(12))
    renderer.render(make_scene([ring()]), FAR, ONE_PIXEL)
    renderer.close()
    memory = devices.shared().memory
    before, memory.budget = memory.held, memory.held + (24 << 20)
    try:
        stats = renderer.render(scene, FAR, ONE_PIXEL).stats
        assert stats["memory_bytes"] <= memory.budget < sum(it.nbytes for it in models)
        assert stats["page_error"] == 0
    finally:
        memory.budget = 0
    renderer.close()
    assert memory.held == before


def test_a_hierarchy_written_in_pieces_draws_as_the_whole(renderer, tmp_path):
    whole = ring()
    meshlets, levels = whole.arrays["meshlets"], whole.arrays["levels"]
    start, end = levels["endMeshlet"][1:3]
    first_group = meshlets["parent"][start:end].min()
    # The lower piece ends at the third level, and the upper one starts there.
    lower, upper = meshlets.copy(), meshlets.copy()
    lower["parent"][start:] = NONE
    upper["parent"][:start] = NONE
    sources = upper["source"].copy()
    upper["source"][:end] = NONE
    for link in upper["source"], upper["parent"]:
        link[link != NONE] -= first_group

    def piece(own, groups):
        arrays = whole.arrays | {"meshlets": own, "groups": groups}
        return paginate(Geometry(whole.header, arrays, 1), keeps_top=own is upper)

    top = piece(upper, whole.arrays["groups"][first_group:])
    kept = [index for index, members in enumerate(top.members) if members[0] >= start]
    top = top._replace(
        pages=[top.pages[it] for it in kept],
        members=[top.members[it] for it in kept],
        spheres=top.spheres[kept],
    )
    with GeometryCache(tmp_path, 0).write_pages("model") as writer:
        assert writer.add(piece(lower, whole.arrays["groups"])) == 0
        assert writer.add(top, sources) == first_group
        geometry = writer.finish()
    assert geometry.triangle_count == whole.triangle_count and not list(tmp_path.iterdir())
    settings = replace(UNLIT, lod_error=2.0)
    np.testing.assert_array_equal(
        renderer.render(painted(geometry), FAR, settings).color,
        renderer.render(painted(whole), FAR, settings).color,
    )


def test_a_damaged_page_is_named_and_its_entry_removed(renderer, tmp_path):
    paged(ring(), tmp_path)
    store, (path,) = GeometryCache(tmp_path, 1 << 30), tmp_path.iterdir()
    data = bytearray(path.read_bytes())
    for broken in data[:-9], data[: len(data) // 2], data[:-30] + bytes(10) + data[-20:], b"":
        path.write_bytes(broken)
        assert store.open_pages("model") is None

    data[5000] ^= 1
    path.write_bytes(data)
    geometry = store.open_pages("model")  # which reads no page
    coarse = renderer.render(painted(geometry), FAR, replace(UNLIT, lod_error=4.0))
    assert coarse.stats["streamed_bytes"] < geometry.nbytes / 4
    with pytest.raises(MeshletError, match=path.name):
        renderer.render(painted(geometry), FAR, UNLIT)
    assert geometry.is_damaged and store.open_pages("model") is None


def test_an_unfinished_entry_leaves_nothing_and_a_large_one_stays(tmp_path):
    store = GeometryCache(tmp_path, 1000)
    with pytest.raises(KeyboardInterrupt), store.write_pages("model") as writer:
        writer.add(paginate(ring()))
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())
    with store.write_pages("model") as writer:
        writer.add(paginate(ring()))
        writer.finish(notes={"origin": [1e7, 0.5]})
    assert store.open_pages("model").notes == {"origin": [1e7, 0.5]}
