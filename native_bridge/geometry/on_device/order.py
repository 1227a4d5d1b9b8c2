"""The one spatial order of what is built on the device: a Hilbert curve, refined by a k-d tree.

A radix sort along the curve parts any number of places into blocks. A k-d tree makes far rounder
leaves than the curve does, and one thread can split a node of a block.
"""

import numpy as np

from ...layout import constant, packer, struct
from ...vulkan.memory import Buffer
from ...vulkan.sorting import Sorter
from .. import bulk
from ..model import Floats, Indices, Records, Words
from .workspace import Workspace, shared_workspace

BLOCK_LEAVES = 64
_CURVE_BITS = constant("CURVE_BITS")
_FINE_KEY, _COARSE_KEY, _PART_KEY = map(constant, ("FINE_KEY", "COARSE_KEY", "PART_KEY"))
_WORD_BITS = 3 * _CURVE_BITS // 2
_SAMPLES = 1 << 13
_OUTLIERS = 0.001  # the share at each side that does not stretch the cube
_SORTER_BYTES = 9  # for each place


def curve_grid(places: Floats, count: int, most_in_a_cell: float) -> tuple[Floats, float, int]:
    """The low, scale and fineMask of a CurveGrid for `count` things that lie as these places do."""
    sample = places if len(places) <= _SAMPLES else places[bulk.sample_of(len(places))[:_SAMPLES]]
    ordered, skipped = np.sort(sample, axis=0), int(len(sample) * _OUTLIERS)
    low, high = ordered[skipped], ordered[-1 - skipped]
    side = max(1.1 * float((high - low).max()), 1e-20)
    low = low - np.float32(side * 0.05 / 1.1)
    # How often two of the sample share a coarse cell tells how crowded the cells are.
    last = (1 << _CURVE_BITS // 2) - 1
    cells = ((sample - low).clip(0, side) * (last / side)).astype(np.int64) @ [1 << 40, 1 << 20, 1]
    sharers = np.unique(cells, return_counts=True)[1]
    crowding = count * float(sharers @ (sharers - 1)) / len(sample) ** 2 / most_in_a_cell
    # On a surface, each further bit of the three axes leaves a quarter of them.
    fine_bits = 0 if crowding <= 1 else _WORD_BITS // 2 if crowding <= 4**5 else _WORD_BITS
    return low, (1 << _CURVE_BITS) / side, (1 << fine_bits) - 1 << _WORD_BITS - fine_bits


def leaf_runs(firsts: Indices, counts: Indices, sizes: Indices) -> tuple[Indices, Indices, Indices]:
    """Cuts runs into shorter ones of up to `sizes`. Gives their firsts, counts and owners."""
    pieces = -(-counts // sizes)
    owners = np.arange(len(counts)).repeat(pieces)
    own_sizes = sizes[owners]
    before = (np.arange(len(owners)) - (pieces.cumsum() - pieces)[owners]) * own_sizes
    return firsts[owners] + before, np.minimum(counts[owners] - before, own_sizes), owners


class SpatialOrder:
    """Orders the places at an address. Each grid's result depends on its own places alone."""

    def __init__(self, work: Workspace, places: int, count: int, grids: Records) -> None:
        self._work, self._places, self._count, self._grids = work, places, count, grids
        self._grid_table = work.upload(grids)
        self.order = work.buffer(4 * count)  # of indices
        self.spare = work.buffer(4 * count)  # free again once the order is made

    def sort(self, parts: Buffer | None = None, part_count: int = 0) -> None:
        """Along each grid's curve. `parts` numbers the places, in the order of their grids."""
        fine_bits = int(self._grids["fineMask"].max()).bit_count()
        coarse_bits = _WORD_BITS * bool(self._grids["scale"].any())
        part_bits = ((part_count if parts else len(self._grids)) - 1).bit_length()
        words = {
            _FINE_KEY: fine_bits,
            _COARSE_KEY: coarse_bits,
            _PART_KEY: part_bits * bool(parts or coarse_bits),
        }
        needed = [word for word, bits in words.items() if bits] or [_PART_KEY]
        work, memory = self._work, self._work.device.memory
        has_room = memory.budget - memory.held > _SORTER_BYTES * self._count + (8 << 20)
        with Sorter(work.device, "device" if has_room else "upload") as sorter:
            for word in needed:
                push = self._push(
                    self._count,
                    parts.address if parts else 0,
                    key=(word, _WORD_BITS - fine_bits, word == needed[0]),
                )
                work.run("order_keys.comp", self._count, push)
                if words[word]:
                    pairs = self.spare.address, self.order.address
                    sorter.record_sort(work.commands, *pairs, self._count, words[word])
                    work.commands.split()  # before the sorter's buffers change

    def split(self, firsts: Indices, counts: Indices, leaf_sizes: Indices) -> None:
        """Reorders each of these sorted runs, so that its `leaf_runs` are leaves of k-d trees."""
        firsts, counts, owners = leaf_runs(firsts, counts, leaf_sizes * BLOCK_LEAVES)
        sizes, levels = leaf_sizes[owners], []
        while (is_large := counts > sizes).any():
            firsts, counts, sizes = firsts[is_large], counts[is_large], sizes[is_large]
            lower = -(-counts // sizes) // 2 * sizes
            levels.append(np.column_stack([firsts, counts, lower]).astype(np.uint32))
            firsts, counts = np.append(firsts, firsts + lower), np.append(lower, counts - lower)
            sizes = np.tile(sizes, 2)
        if not levels:
            return
        address = self._work.upload(np.concatenate(levels)).address
        for nodes in levels:
            push = self._push(len(nodes), nodes=address)
            self._work.run("split_nodes.comp", len(nodes), push, work=self._count)
            address += len(nodes) * struct("SplitNode").itemsize

    def _push(
        self, count: int, parts: int = 0, nodes: int = 0, key: tuple[int, int, int] = (0, 0, 0)
    ) -> bytes:
        buffers = self.order.address, self.spare.address, self._grid_table.address
        values = self._places, *buffers, parts, nodes, count, len(self._grids), *key
        return packer("Ordering").pack(*values)


def along_curve(work: Workspace, places: Floats, on_device: Buffer) -> Buffer:
    """The order of these finite places along one curve, which is fine enough to part them all."""
    low, scale, mask = curve_grid(places, len(places), 1)
    grids = np.array([(low, scale, 0, mask)], struct("CurveGrid"))
    order = SpatialOrder(work, on_device.address, len(places), grids)
    order.sort()
    return order.order


def spatial_order(places: Floats) -> Words:
    """`along_curve`, for work on the host."""
    with shared_workspace() as work:
        order = along_curve(work, places, work.upload(places.astype(np.float32, copy=False)))
        work.finish()
        return work.device.read(order, np.uint32, len(places))
