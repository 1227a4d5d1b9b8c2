"""The kinds of file that the command line reads and writes."""

import argparse

from ..native_bridge.geometry.files.formats import READERS

# Blender's operator, by the file's extension
IMPORTERS = {
    ".blend": "wm.open_mainfile",
    **dict.fromkeys((".gltf", ".glb"), "import_scene.gltf"),
    ".obj": "wm.obj_import",
    ".ply": "wm.ply_import",
    ".stl": "wm.stl_import",
    ".fbx": "wm.fbx_import",
    **dict.fromkeys((".usd", ".usda", ".usdc", ".usdz"), "wm.usd_import"),
}
LINKED_TYPES = list(READERS)
INPUT_TYPES = list(dict.fromkeys([*IMPORTERS, *LINKED_TYPES]))
OUTPUT_FORMATS = {
    ".png": "PNG",
    **dict.fromkeys((".jpg", ".jpeg"), "JPEG"),
    ".exr": "OPEN_EXR",
    **dict.fromkeys((".tif", ".tiff"), "TIFF"),
    ".webp": "WEBP",
    ".bmp": "BMP",
    ".tga": "TARGA",
    ".hdr": "HDR",
    ".mp4": "FFMPEG",
}


def is_video(arguments: argparse.Namespace) -> bool:
    return OUTPUT_FORMATS[arguments.output.suffix.lower()] == "FFMPEG"
