"""Evaluates an expression for each row of some arrays, with the materials' own interpreter."""

import struct as packing
from typing import cast

import numpy as np

from ..errors import LimitError
from ..geometry.model import Floats
from ..geometry.workers import slices
from ..layout import struct
from ..materials import inputs, shaders
from ..materials.build import build_material
from ..materials.graph import Node, Scalar, Value, scalar, upstream
from ..materials.rewrite import rewritten
from ..materials.variants import LAMP_CONSTANTS
from ..resident.material_table import MaterialTable
from ..vulkan.device import Device

_BATCH_ROWS = 1 << 18  # keeps a submission far from the driver's watchdog
_GROUP_ROWS = 64


class Columns:
    """Arrays with a row for each evaluation, as values that an expression can use."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.arrays: dict[Scalar, Floats] = {}

    def add(self, array: Floats) -> Value:
        """Takes one or three columns."""
        lanes = [scalar("COLUMN", (), len(self.arrays) + lane) for lane in range(array.shape[1])]
        self.arrays.update(zip(lanes, array.T, strict=True))
        return Value(lanes)


def evaluate_rows(device: Device, expression: Value, columns: Columns) -> Floats:
    """Three floats for each row. Raises LimitError if the expression is too large."""
    results = np.empty((columns.count, 3), np.float32)
    if expression.is_constant:
        results[:] = cast(tuple[float, ...], expression.xyz)
        return results
    used: list[Node] = [node for node in upstream(expression.lanes) if node in columns.arrays]
    # By their order in `columns`, so that the program does not depend on what was compiled before
    used.sort(key=lambda node: cast(int, node.payload))
    slots = [lane for vector in inputs.given() for lane in vector.lanes]
    if len(used) > len(slots):
        raise LimitError(f"it reads more than {len(slots)} numbers of each vertex")
    given = dict(zip(used, slots, strict=False))
    (expression,) = rewritten([expression], lambda node, _: given.get(node))
    program = build_material("Rows", shaders.emission(expression), is_world=True)
    arrays = [columns.arrays[node] for node in used] or [results[:, 0]]

    with device.lock, MaterialTable(device) as table:
        table.hold_only(program)
        view = np.zeros((), struct("View"))
        view["scene"]["materials"] = table.address
        constants = {name: table.constants[name] for name in LAMP_CONSTANTS}
        kernel = device.pipelines.compute("run_on_rows.comp", constants)
        for batch in slices(columns.count, _BATCH_ROWS):
            rows = np.stack([array[batch] for array in arrays], axis=1, dtype=np.float32)
            with device.upload(rows) as source, device.buffer(12 * len(rows), "readback") as target:
                commands = device.commands(timed=False)
                push = packing.pack("QQII", source.address, target.address, *rows.shape)
                groups = -(-len(rows) // _GROUP_ROWS)
                commands.dispatch(kernel, groups, (commands.uniforms(view), 0), push)
                device.submit(commands)
                results[batch] = target.array(np.float32, 3 * len(rows)).reshape(-1, 3)
    return results
