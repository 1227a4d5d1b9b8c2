"""glTF files compressed with meshopt or Draco open as the geometry that was compressed."""

import argparse
import base64
import ctypes
import json

import bpy
import numpy as np
import pytest

from meshlet_renderer.cli import loading
from meshlet_renderer.native_bridge.errors import MeshletError
from meshlet_renderer.native_bridge.geometry import meshopt

POINTS = np.array([(0, 0, 0), (2, 0, 0), (0, 3, 0), (0, 0, 4)], np.float32)
FACES = np.array([(0, 2, 1), (0, 1, 3), (0, 3, 2), (1, 2, 3)], np.uint32)
SIZE = ctypes.c_size_t


def buffer(data):
    uri = "data:application/octet-stream;base64," + base64.b64encode(data).decode()
    return {"uri": uri, "byteLength": len(data)}


def document(extension, buffers, views):
    bounds = {"min": [0, 0, 0], "max": [2, 3, 4]}
    return {
        "asset": {"version": "2.0"},
        "extensionsUsed": [extension],
        "extensionsRequired": [extension],
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1}]}],
        "accessors": [
            {"componentType": 5126, "count": 4, "type": "VEC3", **bounds},
            {"componentType": 5125, "count": 12, "type": "SCALAR"},
        ],
        "buffers": buffers,
        "bufferViews": views,
    }


def with_meshopt(cut=0):
    def encode(name, values, *sizes):
        out = ctypes.create_string_buffer(1000)
        function = meshopt.library()[f"meshopt_encode{name}Buffer"]
        size = function(out, SIZE(len(out)), values.ctypes, *map(SIZE, sizes))
        return buffer(out.raw[: size - cut])

    # The exponential filter keeps a whole number under an exponent of 0.
    buffers = [encode("Vertex", POINTS.astype(np.int32), 4, 12), encode("Index", FACES, 12)]
    streams = [
        {"byteStride": 12, "count": 4, "mode": "ATTRIBUTES", "filter": "EXPONENTIAL"},
        {"byteStride": 4, "count": 12, "mode": "TRIANGLES"},
    ]
    name, views = "EXT_meshopt_compression", []
    for index, stream in enumerate(streams):
        stream |= {"buffer": index, "byteLength": buffers[index]["byteLength"]}
        views.append({"buffer": 2, "byteLength": 48, "extensions": {name: stream}})
    made = document(name, [*buffers, {"byteLength": 48}], views)
    for index, accessor in enumerate(made["accessors"]):
        accessor["bufferView"] = index
    return made


def with_draco(cut=0):
    data = pytest.importorskip("DracoPy").encode(POINTS, FACES, quantization_bits=20)
    data = data[: len(data) - cut]
    name = "KHR_draco_mesh_compression"
    made = document(name, [buffer(data)], [{"buffer": 0, "byteLength": len(data)}])
    extension = {"bufferView": 0, "attributes": {"POSITION": 0}}
    made["meshes"][0]["primitives"][0]["extensions"] = {name: extension}
    return made


def load(made, folder):
    (path := folder / "model.gltf").write_text(json.dumps(made))
    loading.load(argparse.Namespace(file=path, up=None, verbose=False, scene=None, link=False))
    return bpy.data.meshes[0]


@pytest.mark.parametrize("compress", [with_meshopt, with_draco])
def test_the_triangles_come_back(compress, tmp_path):
    mesh = load(compress(), tmp_path)
    found = {
        frozenset(tuple(np.round(mesh.vertices[index].co, 3)) for index in face.vertices)
        for face in mesh.polygons
    }
    assert found == {frozenset((x, -z, y) for x, y, z in POINTS[face]) for face in FACES}


@pytest.mark.parametrize("compress", [with_meshopt, with_draco])
def test_a_stream_that_is_cut_off_is_refused(compress, tmp_path):
    with pytest.raises(MeshletError, match=r"cannot read .*model\.gltf: .*(?i:meshopt|draco)"):
        load(compress(cut=20), tmp_path)
