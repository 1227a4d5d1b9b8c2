"""Writes models as other programs do, and reads back what a linked file's pages hold."""

import io
from itertools import zip_longest

import laspy
import lazrs
import numpy as np
import plyfile
import pye57
from pye57 import libe57

from meshlet_renderer.native_bridge.geometry.files.spans import VertexSpan, Vertices
from meshlet_renderer.native_bridge.geometry.files.survey import open_model, read_span
from meshlet_renderer.native_bridge.geometry.meshlets import topology
from meshlet_renderer.native_bridge.geometry.model import NONE
from meshlet_renderer.native_bridge.geometry.storage.pages import HEADER_WORDS


def ring(rings=24, sides=12):
    """Positions, quads and sRGB bytes of a torus. Each coordinate is a whole number of 1/1024."""
    a, b = np.indices((rings, sides)).reshape(2, -1)
    quads = (a[:, None] + [0, 1, 1, 0]) % rings * sides + (b[:, None] + [0, 0, 1, 1]) % sides
    a, b = a * 2 * np.pi / rings, b * 2 * np.pi / sides
    radii = 1 + 0.4 * np.cos(b)
    positions = np.column_stack([radii * np.cos(a), radii * np.sin(a), 0.4 * np.sin(b)])
    colors = (127 + 90 * positions).astype(np.uint8)
    return (positions * 1024).round() / 1024 + 0.0, quads, colors


def split(quads):
    return quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def ply_bytes(positions, faces=(), colors=None, real="f4", extras=False, **encoding):
    """`encoding` is plyfile's `text` and `byte_order`."""
    columns = {name: axis.astype(real) for name, axis in zip("xyz", positions.T, strict=True)}
    if colors is not None:
        columns |= zip(("red", "green", "blue"), colors.T, strict=True)
    corners = np.fromiter((np.int32(face) for face in faces), object, len(faces))
    tables = {"vertex": columns, "face": {"vertex_indices": corners}}
    if extras:
        views = np.fromiter((np.arange(1 + i % 3) for i in range(len(positions))), object)
        tables["vertex"] = {"quality": np.ones(len(positions), "i2"), "views": views} | columns
        tables["face"] = tables["face"] | {"flags": np.zeros(len(faces), "u2")}
        tables = {"camera": {"focal": np.ones(2)}} | tables | {"edge": {"a": np.ones(3, "i4")}}
    elements = [
        plyfile.PlyElement.describe(np.rec.fromarrays(list(it.values()), names=list(it)), name)
        for name, it in tables.items()
    ]
    # plyfile writes the scalars of a row that has a list in the machine's byte order.
    assert not (extras and encoding.get("byte_order") == ">")
    plyfile.PlyData(elements, **encoding).write(stream := io.BytesIO())
    return stream.getvalue()


def stl_bytes(positions, triangles, text=False):
    facets = np.zeros(
        len(triangles), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("", "V2")]
    )
    facets["corners"] = positions[triangles]
    if not text:
        return b"solid".ljust(80) + len(facets).to_bytes(4, "little") + facets.tobytes()
    form = "facet normal 0 0 0\n outer loop\n" + "  vertex {} {} {}\n" * 3 + " endloop\nendfacet\n"
    body = "".join(form.format(*it.ravel().tolist()) for it in facets["corners"])
    return f"solid solid\n{body}endsolid solid\n".encode()


def write_las(path, positions, colors=None, intensities=None):
    made = laspy.create(point_format=0 if colors is None else 2)
    made.header.scales, made.header.offsets = [1 / 1024] * 3, positions[0].round()
    made.x, made.y, made.z = positions.T
    if colors is not None:
        made.red, made.green, made.blue = colors.T
    if intensities is not None:
        made.intensity = intensities
    made.write(path)
    return path


def pages_of(geometry):
    return [geometry.read(number) for number in range(len(geometry.index))]


def corners_of(page, chosen):
    """(triangles, 3, 3) of some of a page's meshlets."""
    meshlets = page.meshlets[chosen]
    vertices, local = topology.unpack(meshlets, page.words)
    numbers = np.take_along_axis(vertices, local.reshape(-1, 384), 1).reshape(local.shape)
    used = np.arange(128) < topology.triangle_counts(meshlets)[:, None]
    return page.words.view(np.float32)[HEADER_WORDS + 3 * numbers[used][..., None] + np.arange(3)]


def full_detail(geometry):
    pages = pages_of(geometry)
    return np.concatenate([corners_of(it, it.meshlets["source"] == NONE) for it in pages])


def las_bytes(
    positions, point_format=6, compress=False, scales=(1 / 1024,) * 3, records=(), **columns
):
    made = laspy.create(point_format=point_format)
    made.vlrs.extend(records)
    made.header.scales, made.header.offsets = scales, positions[0].round()
    made.x, made.y, made.z = positions.T
    for name, values in columns.items():
        made[name] = values
    made.write(stream := io.BytesIO(), do_compress=compress)
    return stream.getvalue()


def with_uneven_chunks(laz, cuts):
    """The same points in chunks that end at `cuts`, as a COPC file has them."""
    points = laspy.read(io.BytesIO(laz))
    described = lazrs.LazVlr.new_for_compression(points.point_format.id, 0, True)
    record, stream = bytes(described.record_data()), io.BytesIO()
    stream.write(laz[: points.header.offset_to_point_data - len(record)] + record)
    compressor = lazrs.LasZipCompressor(stream, described)
    compressor.compress_chunks([it.tobytes() for it in np.split(points.points.array, cuts)])
    compressor.done()
    return stream.getvalue()


def write_e57(path, scans, whites=()):
    """Each scan is its columns by name, a quaternion (w, x, y, z) or None, and a translation."""
    with pye57.E57(str(path), "w") as file:
        image = file.image_file
        for (columns, rotation, translation), white in zip_longest(scans, whites):
            scan, prototype = libe57.StructureNode(image), libe57.StructureNode(image)
            if white:
                scan.set("colorLimits", limits := libe57.StructureNode(image))
                limits.set("colorRedMaximum", libe57.IntegerNode(image, white))
            if rotation is not None:
                scan.set("pose", pose := libe57.StructureNode(image))
                for part, names, values in (
                    ("rotation", "wxyz", rotation),
                    ("translation", "xyz", translation),
                ):
                    pose.set(part, node := libe57.StructureNode(image))
                    for name, number in reversed(list(zip(names, values, strict=True))):
                        node.set(name, libe57.FloatNode(image, float(number)))
            arrays = {name: np.array(it, np.float64) for name, it in columns.items()}
            buffers = libe57.VectorSourceDestBuffer()
            for name, it in arrays.items():
                is_whole = name.startswith("color") or name.endswith("State")
                prototype.set(
                    name,
                    libe57.IntegerNode(image, 0, 0, white or 255)
                    if is_whole
                    else libe57.FloatNode(image, 0.0),
                )
                buffers.append(libe57.SourceDestBuffer(image, name, it, len(it), True, True))
            points = libe57.CompressedVectorNode(image, prototype, libe57.VectorNode(image, True))
            scan.set("points", points)
            file.data3d.append(scan)
            writer = points.writer(buffers)
            writer.write(len(it))
            writer.close()
    return path


def vertices_in(path):
    """All that the readers find in a file, joined."""
    spans = [it for it in open_model(path).spans() if isinstance(it, VertexSpan)]
    runs = [run for span in spans for run in read_span(span)]
    return Vertices(
        *(it[0] if it[0] is None else np.concatenate(it) for it in zip(*runs, strict=True))
    )
