"""Caps of meshes that are joined from many parts, against the rectangles that they were made of."""

import bpy
import numpy as np
import pytest
import support

SIDES = {
    "bottom": (0, 2, 6, 4), "top": (1, 5, 7, 3), "west": (0, 1, 3, 2),
    "east": (4, 6, 7, 5), "south": (0, 4, 5, 1), "north": (2, 3, 7, 6),
}  # fmt: skip
# Round a room from (-1.5, -1) to (1.5, 1)
RING = [(-1.7, -1.2, 1.7, -1), (-1.7, 1, 1.7, 1.2), (-1.7, -1, -1.5, 1), (1.5, -1, 1.7, 1)]


def box(rectangle, *missing, heights=(0, 2.5)):
    left, low, right, high = rectangle
    corners = [(x, y, z) for x in (left, right) for y in (low, high) for z in heights]
    return [[corners[i] for i in face] for side, face in SIDES.items() if side not in missing]


def sheet(rectangle, height=0):
    return box(rectangle, *set(SIDES) - {"top"}, heights=(height, height))


def flipped(faces):
    return [face[::-1] for face in faces]


def boxes(rectangles, *missing):
    return [face for rectangle in rectangles for face in box(rectangle, *missing)]


def cells(xs, ys, without=(), shuffled=False):
    """A grid whose cells share single walls. A cell that every wall faces would be a room."""
    rectangles = [
        (*low, *high)
        for i in range(len(xs) - 1)
        for j in range(len(ys) - 1)
        if (i, j) not in without
        for low, high in [((xs[i], ys[j]), (xs[i + 1], ys[j + 1]))]
    ]
    count = len(rectangles)
    order = np.random.default_rng(1).permutation(count) if shuffled else range(count)
    faces = {frozenset(face): face for face in boxes([rectangles[i] for i in order])}
    return list(faces.values()), rectangles


FRAME, FRAME_CELLS = cells((-1.7, -1.5, 1.5, 1.7), (-1.2, -1, 1, 1.2), [(1, 1)], shuffled=True)
ROOM, OUTSIDE, SITE = (-1.5, -1, 1.5, 1), (-1.7, -1.2, 1.7, 1.2), (-9, -9, 9, 9)
CORNERS_OVERLAP = [*RING[:2], (-1.7, -1.2, -1.5, 1.2), (1.5, -1.2, 1.7, 1.2)]
PLANS = {
    "walls on a floor": (boxes(RING) + sheet(SITE), RING),
    "walls with no bottoms": (boxes(RING, "bottom") + sheet(SITE), RING),
    "walls with no tops or bottoms": (boxes(RING, "bottom", "top") + sheet(SITE), RING),
    "walls that overlap": (boxes(CORNERS_OVERLAP) + sheet(OUTSIDE), RING),
    "walls that touch": (boxes(FRAME_CELLS) + sheet(ROOM), RING),
    "bottomless walls that touch": (boxes(FRAME_CELLS, "bottom"), RING),
    "walls that share faces": (FRAME, RING),
    "a welded floor": (FRAME + sheet(ROOM), RING),
    "a welded floor and ceiling": (FRAME + sheet(ROOM) + sheet(ROOM, 2.5), RING),
    "inside out": (flipped(FRAME) + sheet(SITE), RING),
    "a door leaf": ([*boxes(RING), [(1.5, 1, 0), (0, 0, 0), (0, 0, 2.5), (1.5, 1, 2.5)]], RING),
    "a hollow": (box(OUTSIDE) + flipped(box(ROOM, heights=(0.2, 2))) + sheet(SITE), RING),
    "a room of sheets": (box(ROOM, "top", "bottom") + box(RING[0]), RING[:1]),
    "a wall with a gap": (box(RING[1], "north") + box(RING[0]), RING[:1]),
    "two cells": cells((-1, 0, 1.5), (-1, 1)),
    "twelve cells": cells((-1.5, -1, 0, 0.5, 1.5), (-1, -0.5, 0.5, 1)),
}


def build(faces):
    corners = np.reshape(faces, (-1, 3))
    return support.add_mesh("Flat", corners, np.arange(len(corners)).reshape(-1, 4))


@pytest.fixture
def plan(scene):
    """From above, cut at a height of 1.2, with 20 pixels to a unit."""
    support.add_camera((0, 0, 6.2), type="ORTHO", ortho_scale=4.8).rotation_euler = (0, 0, 0)
    scene.meshlet.section = support.add_object("Cut", None, (0, 0, -8.8), scale=(10, 10, 10))
    scene.meshlet.view = "SOLID"
    bpy.context.view_layer.use_pass_z = True


def filled():
    return np.abs(support.render_passes(["Depth"])["Depth"][..., 0] - 5) < 0.01


def covered_by(rectangles):
    y, x = (np.mgrid[:64, :96] - np.array([31.5, 47.5])[:, None, None]) / 20
    return np.any([(x > a) & (y > b) & (x < c) & (y < d) for a, b, c, d in rectangles], axis=0)


@pytest.mark.parametrize("name", PLANS)
def test_a_plan_has_every_wall_filled_and_no_room(plan, name):
    faces, walls = PLANS[name]
    build(faces)
    assert (filled() == covered_by(walls)).all()


def test_mirrored_copies_and_other_meshes_keep_their_own_parts(plan):
    wall = build(box(RING[0], "bottom") + sheet(SITE))
    support.add_object("Mirrored", wall.data, scale=(1, -1, 1))
    build(box(RING[2]) + sheet(SITE))
    build(box(RING[2], "east") + box(RING[3], "top"))
    assert (filled() == covered_by(RING)).all()


def test_a_part_that_an_edit_opens_loses_its_cap(scene, plan):
    scene.render.use_persistent_data = True
    flat = build(boxes(RING[:2]) + sheet(SITE))
    assert (filled() == covered_by(RING[:2])).all()
    for vertex in flat.data.vertices[20:24]:  # the first wall's north face
        vertex.co.y += 0.5
    flat.data.update()
    assert (filled() == covered_by(RING[1:2])).all()
