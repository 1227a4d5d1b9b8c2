"""Meshes for the geometry tests, and a reader of Geometry that follows the shaders' headers."""

from dataclasses import dataclass, replace

import numpy as np

from meshlet_renderer.native_bridge.geometry.meshlets.attributes import name_hash
from meshlet_renderer.native_bridge.geometry.meshlets.packing import unpack_normals
from meshlet_renderer.native_bridge.geometry.model import NONE, Attribute, Mesh


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def torus(rng, rings=60, sides=40, noise=0.002):
    """Closed and smooth, with a UV map that has two seams."""
    ring, side = np.indices((rings, sides)).reshape(2, -1)
    a, b = ring * 2 * np.pi / rings, side * 2 * np.pi / sides
    centres = np.column_stack([np.cos(a), np.sin(a), 0 * a])
    normals = centres * np.cos(b)[:, None] + np.outer(np.sin(b), [0, 0, 1])
    positions = centres + 0.4 * normals + rng.normal(0, noise, normals.shape)
    steps = np.stack([ring[:, None] + [0, 1, 1, 0], side[:, None] + [0, 0, 1, 1]], axis=-1)
    corners = (4 * np.arange(len(a))[:, None] + [0, 1, 2, 0, 2, 3]).reshape(-1, 3)
    vertices = (steps[..., 0] % rings * sides + steps[..., 1] % sides).ravel()
    uvs = (steps / [rings, sides]).reshape(-1, 2)
    return Mesh(
        positions.astype(np.float32),
        vertices[corners].astype(np.uint32),
        corners.astype(np.uint32),
        normals=Attribute("POINT", normals.astype(np.float32)),
        attributes={"uv": Attribute("CORNER", uvs.astype(np.float32))},
    )


def split_apart(mesh, everywhere):
    """As glTF stores it: a vertex for each corner, or for each UV that a vertex has."""
    uvs = mesh.attributes["uv"].values[mesh.corners].reshape(-1, 2)
    keys = mesh.corners.reshape(-1, 1) if everywhere else uvs
    _, firsts, triangles = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    points = mesh.triangles.ravel()[firsts]
    return Mesh(
        mesh.positions[points],
        triangles.reshape(-1, 3).astype(np.uint32),
        normals=Attribute("POINT", mesh.normals.values[points]),
        attributes={"uv": Attribute("POINT", uvs[firsts])},
    )


def foliage(rng, count, width, length):
    """Loose quads that fill the unit ball."""
    centres = unit(rng.normal(size=(count, 3))) * rng.random((count, 1)) ** (1 / 3)
    u = unit(rng.normal(size=(count, 3)))
    u, v = u * width / 2, unit(np.cross(u, rng.normal(size=(count, 3)))) * length / 2
    points = centres[:, None] + np.stack([-u - v, u - v, u + v, v - u], axis=1)
    triangles = 4 * np.arange(count)[:, None] + [0, 1, 2, 0, 2, 3]
    return Mesh(points.reshape(-1, 3).astype(np.float32), triangles.reshape(-1, 3).astype("u4"))


def random_mesh(rng, largest=40):
    """Any mix of connectivity, slots, flat faces, seams and attributes."""
    mesh = torus(rng, *rng.integers(3, largest, 2))
    shape = rng.integers(5)
    if shape == 0:
        mesh = split_apart(mesh, everywhere=rng.random() < 0.5)
    elif shape == 1:
        mesh = foliage(rng, len(mesh.positions), 0.05, 0.1)
    elif shape == 2:
        tangled = rng.integers(len(mesh.positions), size=mesh.triangles.shape, dtype=np.uint32)
        mesh = replace(mesh, triangles=tangled, corners=None, attributes={})
    count = len(mesh.triangles)
    corner_count = 3 * count if mesh.corners is None else mesh.corners.max() + 1
    attributes = dict(mesh.attributes)
    if rng.random() < 0.5:
        values = rng.random((len(mesh.positions), rng.integers(1, 5)), np.float32)
        attributes["weight"] = attributes["alias"] = Attribute("POINT", values)
    if rng.random() < 0.3:
        attributes["paint"] = Attribute("CORNER", rng.random((corner_count, 4), np.float32).round())
    normals = [
        None,
        mesh.normals,
        Attribute("CORNER", rng.normal(size=(corner_count, 3)).astype("f4")),
    ]
    return replace(
        mesh,
        slots=rng.integers(3, size=count, dtype=np.uint32) if rng.random() < 0.4 else None,
        flat=rng.random(count) < 0.5 if rng.random() < 0.4 else None,
        normals=normals[rng.integers(3)],
        attributes=attributes,
    )


def corner_values(mesh, attribute):
    corners = (
        np.arange(mesh.triangles.size).reshape(-1, 3) if mesh.corners is None else mesh.corners
    )
    return attribute.values[mesh.triangles if attribute.domain == "POINT" else corners]


@dataclass
class Drawn:
    """A row for each triangle of some meshlets."""

    geometry: object
    meshlets: np.ndarray
    corners: np.ndarray
    slots: np.ndarray
    flat: np.ndarray
    rows: np.ndarray

    def attribute(self, name):
        words = self.geometry.arrays["shading"]
        entries = words[: 3 * self.geometry.header["attributeCount"][0]].reshape(-1, 3)
        _, offset, width = entries[entries[:, 0] == name_hash(name)][0]
        return words.view(np.float32)[offset + self.rows[..., None] * width + np.arange(width)]

    def normals(self):
        words = self.geometry.arrays["shading"][self.geometry.header["normals"][0] + self.rows]
        return unpack_normals(words.ravel()).reshape(-1, 3, 3)

    def face_normals(self):
        a, b, c = self.corners.astype(np.float64).transpose(1, 0, 2)
        return np.cross(b - a, c - a)


def read(geometry, chosen=None):
    """The triangles of the chosen meshlets, by default those at full detail."""
    arrays, header = geometry.arrays, geometry.header[0]
    chosen = np.arange(header["detailCount"]) if chosen is None else chosen
    counts = arrays["meshlets"]["counts"][chosen].astype(np.int64) >> 8 & 0xFF
    numbers = chosen.repeat(counts)
    meshlets = arrays["meshlets"][numbers]
    triangles = np.arange(len(numbers)) - (np.cumsum(counts) - counts).repeat(counts)
    first = 4 * (meshlets["topology"] + (meshlets["counts"] & 0xFF)) + 3 * triangles
    local = arrays["topology"].view(np.uint8)[first[:, None] + np.arange(3)]
    assert (local & 0x7F < (meshlets["counts"] & 0xFF)[:, None]).all()
    vertices = arrays["topology"][meshlets["topology"][:, None] + (local & 0x7F)]
    rows = vertices.astype(np.int64)
    if header["seams"] != NONE:
        table = arrays["shading"][header["seams"] :].astype(np.int64)
        entries, bits = (numbers * 4 + triangles // 32) * 2, 1 << triangles % 32
        ranks = table[entries + 1] + np.bitwise_count(table[entries] & (bits - 1))
        listed = table[entries] & bits != 0
        rows[listed] = table[header["meshletCount"] * 8 + 3 * ranks[listed, None] + np.arange(3)]
    corners = arrays["positions"][vertices]
    return Drawn(geometry, numbers, corners, meshlets["counts"] >> 16, local[:, 0] >= 0x80, rows)


def holds(spheres, points):
    distances = np.linalg.norm(points.astype(np.float64) - spheres[..., None, :3], axis=-1)
    return (distances <= spheres[..., None, 3]).all()


def assert_bounded(geometry):
    drawn = read(geometry, np.arange(geometry.header["meshletCount"][0]))
    assert holds(geometry.arrays["meshlets"]["sphere"][drawn.meshlets], drawn.corners)
    assert holds(geometry.arrays["bundles"]["sphere"][drawn.meshlets // 32], drawn.corners)
    assert holds(geometry.header["sphere"], drawn.corners)


def assert_shows(geometry, mesh):
    """The full detail is the mesh's triangles, each once, with all that they carry."""
    drawn, count = read(geometry), len(mesh.triangles)
    slots = np.zeros(count) if mesh.slots is None else mesh.slots
    flat = np.full(count, mesh.normals is None) | (False if mesh.flat is None else mesh.flat)
    drawn_flat = drawn.flat | (geometry.header["normals"][0] == NONE)
    wanted = [mesh.positions[mesh.triangles], slots, flat]
    wanted += [corner_values(mesh, attribute) for attribute in mesh.attributes.values()]
    found = [drawn.corners, drawn.slots, drawn_flat, *map(drawn.attribute, mesh.attributes)]
    wanted, found = (np.hstack([c.reshape(count, -1) for c in side]) for side in (wanted, found))
    assert geometry.triangle_count == geometry.arrays["bundles"]["triangleCount"].sum() == count
    np.testing.assert_array_equal(found[np.lexsort(found.T)], wanted[np.lexsort(wanted.T)])
    if not flat.all():
        # Duplicate triangles may pair up either way, so only the others are compared.
        _, mine, copies = np.unique(found, axis=0, return_index=True, return_counts=True)
        theirs = np.unique(wanted, axis=0, return_index=True)[1]
        smooth = (copies == 1) & ~flat[theirs]
        normals = unit(corner_values(mesh, mesh.normals))[theirs[smooth]]
        assert ((drawn.normals()[mine[smooth]] * normals).sum(axis=-1) > 0.99998).all()
    assert_bounded(geometry)


def assert_identical(one, other):
    assert one.header.tobytes() == other.header.tobytes()
    assert (one.slot_count, one.problems) == (other.slot_count, other.problems)
    assert one.arrays.keys() == other.arrays.keys()
    for name, array in one.arrays.items():
        end = -4 if name == "topology" else None  # the spare words may hold anything
        assert array.flags.c_contiguous
        assert (array.shape, array.dtype) == (other.arrays[name].shape, other.arrays[name].dtype)
        assert array[:end].tobytes() == other.arrays[name][:end].tobytes(), name
