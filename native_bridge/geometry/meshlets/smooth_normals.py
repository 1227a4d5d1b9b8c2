"""Blender's smooth normals, from the faces. It would take longer over them than the whole build."""

from dataclasses import replace

import numpy as np

from ...layout import packer, struct
from ...vulkan.memory import Buffer
from ..checks import MAX_COORDINATE, is_sound
from ..model import Attribute, Mesh, QuadMesh, Records
from ..on_device.workspace import Workspace, shared_workspace
from ..workers import parallel_slices


def record_normal_sums(work: Workspace, build: Records, vertices: int, faces: int) -> Buffer:
    """`build` is a MeshBuild that has its meshes, positions and faces."""
    sums = work.buffer(12 * vertices)
    build["normalSums"] = sums.address
    work.commands.fill(sums, 0)
    uniforms = work.commands.uniforms(build)
    work.run("sum_normals.comp", faces, packer("MeshBuildStep").pack(faces), uniforms)
    return sums


def with_normals[M: Mesh | QuadMesh](mesh: M) -> M:
    """With those that it derives, for work on the host."""
    if not mesh.derives_normals:
        return mesh
    faces, positions = mesh.face_vertices, np.ascontiguousarray(mesh.positions, np.float32)
    if not is_sound(positions, faces):
        usable = np.append((np.abs(positions) < MAX_COORDINATE).all(axis=1), False)
        faces = faces[usable.take(faces, mode="clip").all(axis=1)]
    sums = np.zeros((len(positions), 3), np.int32)
    if len(faces):
        with shared_workspace() as work:
            build = np.zeros((), struct("MeshBuild"))
            build["meshes"] = work.upload(np.zeros(1, struct("MeshPlaces"))).address
            build["positions"] = work.upload(positions).address
            build["faces"] = work.upload(faces.astype(np.uint32, copy=False)).address
            build["meshCount"], build["faceSize"] = 1, faces.shape[1]
            on_device = record_normal_sums(work, build, len(positions), len(faces))
            work.finish()
            sums = work.device.read(on_device, np.int32, sums.size).reshape(-1, 3)
    normals = sums.view(np.float32)  # of any length
    parallel_slices(
        lambda part: np.copyto(normals[part], sums[part].astype(np.float32)), len(sums), 1 << 18
    )
    return replace(mesh, normals=Attribute("POINT", normals), derives_normals=False)
