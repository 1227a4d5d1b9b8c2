"""Decoders for Blender's glTF importer, whose own are missing from the bpy module."""

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..native_bridge.geometry import meshopt

_POINTER, _SIZE = ctypes.c_void_p, ctypes.c_size_t


def _load_meshopt(gltf: Any) -> None:
    """Blender's bridge is meshoptimizer's functions without their prefix."""
    decoder = ctypes.CFUNCTYPE(ctypes.c_int, _POINTER, _SIZE, _SIZE, _POINTER, _SIZE)
    in_place = ctypes.CFUNCTYPE(None, _POINTER, _SIZE, _SIZE)
    library = meshopt.library()

    def succeeding(name: str) -> Any:  # the filters return nothing, and the importer wants 0
        function = in_place((f"meshopt_decodeFilter{name}", library))
        return lambda *arguments: function(*arguments) or 0

    gltf.meshopt_decoder = SimpleNamespace(
        **{
            f"decode{name}": decoder((f"meshopt_decode{name}", library))
            for name in ("VertexBuffer", "IndexBuffer", "IndexSequence")
        },
        **{f"decodeFilter{name}": succeeding(name) for name in ("Oct", "Quat", "Exp", "Color")},
    )


def _decode_draco(gltf: Any, primitive: Any) -> None:
    """Gives each accessor of the primitive a buffer with its decoded values."""
    from io_scene_gltf2.io.com.constants import ComponentType
    from io_scene_gltf2.io.com.gltf2_io import BufferView
    from io_scene_gltf2.io.imp.gltf2_io_binary import BinaryData

    try:
        import DracoPy
    except ImportError as error:
        raise RuntimeError(
            "it is compressed with Draco, which this Blender was built without. "
            "Use blender.org's Blender, or export the file without compression."
        ) from error
    extension = primitive.extensions["KHR_draco_mesh_compression"]
    mesh = DracoPy.decode(bytes(BinaryData.get_buffer_view(gltf, extension["bufferView"])))
    decoded = {
        primitive.attributes[name]: mesh.get_attribute_by_unique_id(number)["data"]
        for name, number in extension["attributes"].items()
    }
    if primitive.indices is not None:
        decoded[primitive.indices] = mesh.faces.ravel()
        gltf.data.accessors[primitive.indices].component_type = ComponentType.UnsignedInt
    for index, values in decoded.items():
        accessor = gltf.data.accessors[index]
        data = np.asarray(values, ComponentType.to_numpy_dtype(accessor.component_type)).tobytes()
        accessor.buffer_view, accessor.count = len(gltf.data.buffer_views), len(values)
        buffer = len(gltf.data.buffers) + accessor.buffer_view  # a number that is not in use
        gltf.buffers[buffer] = data
        view = BufferView.from_dict({"buffer": buffer, "byteLength": len(data)})
        gltf.data.buffer_views.append(view)


@contextmanager
def lend_decoders() -> Iterator[None]:
    from io_scene_gltf2.blender.imp import mesh
    from io_scene_gltf2.io.com.library import dll_path
    from io_scene_gltf2.io.imp.gltf2_io_binary_meshopt import MeshoptDecoder

    with ExitStack() as undo:
        for bridge, owner, name, ours in (
            ("meshopt", MeshoptDecoder, "load_library", _load_meshopt),
            ("draco", mesh, "decode_primitive", _decode_draco),
        ):
            path = dll_path(f"bf_intern_{bridge}_bridge", bridge)
            if not (path and path.exists()):
                undo.callback(setattr, owner, name, vars(owner)[name])
                setattr(owner, name, ours)
        yield
