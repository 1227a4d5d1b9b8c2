"""The shape of the trees in shaders/include/tracing/tree.glsl, and the pass that bounds them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...layout import constant, packer, struct
from ...vulkan.commands import Commands, Uniforms
from ...vulkan.device import Device

type Counts = NDArray[np.int64]

NODE_BYTES = constant("NODE_BYTES")
GROUP = 64


def first_leaf(leaves: Counts) -> Counts:
    """The code of a tree's first leaf: the least power of 4 that is no less than their number."""
    powers = 4 ** np.arange(17, dtype=np.int64)
    return powers[np.searchsorted(powers, leaves)]


def node_bytes(leaves: Counts) -> Counts:
    """A single leaf needs no node."""
    return NODE_BYTES * (first_leaf(leaves) // 4 // 3 + (leaves > 1) * -(-leaves // 4))


def run_jobs(
    device: Device,
    commands: Commands,
    shader: str,
    uniforms: Uniforms,
    jobs: NDArray[Any],
    sizes: Counts,
    group: int,
    constants: dict[str, int] | None = None,
) -> None:
    """Each job has so many items, of which a workgroup takes `group`."""
    jobs["first"], total = np.cumsum(sizes) - sizes, int(sizes.sum())
    kernel = device.pipelines.compute(shader, constants)
    with device.upload(jobs) as table:
        push = packer("JobRange").pack(table.address, len(jobs), total)
        commands.dispatch(kernel, -(-total // group), uniforms, push)


def fit_trees(
    device: Device,
    commands: Commands,
    nodes: ArrayLike,
    leaves: ArrayLike,
    counts: Counts,
    leaf_bytes: ArrayLike,
) -> None:
    """Bounds the trees at the addresses `nodes`, from their leaves upward."""
    roots, children = np.asarray(nodes, np.uint64), np.asarray(leaves, np.uint64)
    sizes = np.broadcast_to(leaf_bytes, len(roots))
    while (unfinished := counts > 1).any():
        roots, children, counts = roots[unfinished], children[unfinished], counts[unfinished]
        jobs = np.zeros(len(roots), struct("FitJob"))
        jobs["nodes"] = roots + (NODE_BYTES * (first_leaf(counts) // 4 // 3)).astype(np.uint64)
        jobs["children"], jobs["childBytes"], jobs["childCount"] = (
            children,
            sizes[unfinished],
            counts,
        )
        children, counts, sizes = jobs["nodes"], -(-counts // 4), np.full(len(jobs), NODE_BYTES)
        run_jobs(device, commands, "fit_nodes.comp", (0, 0), jobs, counts, GROUP)
