"""A model file into pieces of geometry, in passes that each run on all cores.

1. Its vertices are copied into blocks, and counted. A sample of them decides the regions.
2. Its triangles, or its points, are sorted by region.
3. Each region becomes a chunk, and hierarchy/chunks.py takes those on. Points need no more.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..analytic.points import build_points
from ..analytic.splat_cloud import Cloud
from ..analytic.splats import build_cloud, order_of
from ..colors import srgb_bytes
from ..hierarchy import chunks
from ..meshlets.attributes import Shading, name_hash
from ..model import DEFAULT_COLOR, Floats, Geometry, Mesh, Records, Words
from ..partition import Regions
from ..processes import pool
from ..spill import Kept, Spill
from ..workers import check_cancelled, map_with_progress, parallel_map
from .census import SPLAT, Census, Summary
from .drafts import Sharpener
from .faces import Patch, Tables, triangle_rows
from .records import cloud_of, records_from, records_of
from .regions import Batch, Batches, Block, SortedBlock, gather
from .spans import CornerSpan, FaceSpan, Span, UnreadableFileError, VertexSpan, reading
from .survey import Point, open_model, read_span, usable, without_missing_returns

MOST_POINTS = 1 << 19  # in a region
_BLOCK_BYTES = 8 << 20
_SAMPLE_STEP = 256
_MISJUDGED = 1.5  # a region with this many times its share is split
_PASS_SHARE = 0.05  # of the time, for each pass but the last

type _Generated = tuple[Point, Point]
type _Prepare = Callable[[Geometry, bool], Any]


class _Copied(NamedTuple):
    block: Block
    sample: Floats
    corners: Floats  # of its box; none if it has no valid position
    census: Census
    read_count: int = 0  # of its spans, with missing returns; only their first block has it


class _Gathered(NamedTuple):
    patch: Kept[Patch]
    positions: Kept[Floats]
    box: Floats
    triangle_count: int


class _Written(NamedTuple):
    total: int  # triangles or points
    drawn: int
    census: Census


def write_file(
    path: Path, origin: Point, spill: Spill, output: chunks.Output, drafts: Sharpener | None
) -> tuple[Summary, tuple[str, ...]]:
    """Also returns what was wrong with it, unless that raises UnreadableFileError."""
    model = open_model(path)
    with reading():
        block_count = path.stat().st_size // _BLOCK_BYTES
    with pool.session(block_count):
        spans: dict[type, list[Any]] = defaultdict(list)
        with reading():
            for span in model.spans():
                check_cancelled()
                spans[type(span)].append(span)
        is_points = not (spans[FaceSpan] or model.use == "FACETS")
        copied = _copy_all(spans[VertexSpan], partial(_copy, origin, is_points, spill), drafts)
        if is_points:
            total, drawn, census = _write_points(copied, spill, output)
        else:
            tables = _corner_tables(spans[CornerSpan], spill)
            total, drawn, census = _write_triangles(copied, tables, spans[FaceSpan], spill, output)
    kind = "splats" if model.use == "SPLATS" else "points" if is_points else "triangles"
    if not drawn:
        raise UnreadableFileError(f"it has no valid {kind}")
    problems = []
    if drawn < total:
        problems.append(
            f"{total - drawn:,} of its {total:,} {kind} are not valid, and are left out"
        )
    if (held := sum(it.read_count for it in copied)) < model.promised:
        problems.append(f"it may be cut off: it holds {held:,} of {model.promised:,} points")
    return Summary.of(census, is_points, origin[2]), tuple(problems)


def _grouped[T](items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """In lists that fill a block."""
    group, size = [], 0
    for item in items:
        group.append(item)
        if (size := size + size_of(item)) >= _BLOCK_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _in_blocks[T: Span](spans: list[T]) -> list[list[T]]:
    return list(_grouped(spans, lambda it: it.size))


def _each[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    return map_with_progress(partial(pool.run, function), items, _PASS_SHARE)


def _regions(copied: list[_Copied], fewest: int) -> Regions:
    return Regions.of(np.concatenate([it.sample for it in copied]), fewest)


def _generated(copied: list[_Copied]) -> _Generated:
    """The scale and the offset that take the model's box to the unit cube."""
    low, high = chunks.box_of(np.concatenate([it.corners for it in copied]))
    scale = 1 / np.where(high - low > 1e-18, high - low, 2)
    return tuple(scale.tolist()), tuple((0.5 - scale * (low + high) / 2).tolist())


def _remove(blocks: list[Block]) -> None:
    for block in blocks:
        block.path.unlink()


def _copy_all(
    spans: list[VertexSpan],
    copy: Callable[[list[VertexSpan]], list[_Copied]],
    drafts: Sharpener | None,
) -> list[_Copied]:
    def copy_and_show(own: list[VertexSpan]) -> list[_Copied]:
        made = pool.run(copy, own)
        if drafts:
            drafts.add([it.block for it in made])
        return made

    copied = list(
        chain.from_iterable(map_with_progress(copy_and_show, _in_blocks(spans), _PASS_SHARE))
    )
    if not copied:
        raise UnreadableFileError("it has no vertices")
    if drafts:
        drafts.finish()
    return copied


def _copy(origin: Point, is_points: bool, spill: Spill, spans: list[VertexSpan]) -> list[_Copied]:
    counts = []

    def parts() -> Iterator[Records]:
        for run in chain.from_iterable(map(read_span, spans)):
            counts.append(len(run.positions))
            if len((kept := without_missing_returns(run) if is_points else run).positions):
                yield records_of(kept, origin)

    made = [_copied(np.concatenate(it), spill) for it in _grouped(parts(), lambda it: it.nbytes)]
    return [it._replace(read_count=sum(counts)) for it in made[:1]] + made[1:]


def _copied(records: Records, spill: Spill) -> _Copied:
    positions = usable(records["position"])
    chosen = np.random.default_rng(0).random(-(-len(positions) // _SAMPLE_STEP)) * len(positions)
    corners = chunks.box_of(positions) if len(positions) else positions
    sample = positions[chosen.astype(np.intp)]
    return _Copied(Block.write(records, spill), sample, corners, Census.of(records))


def _sort_own_rows(regions: Regions, spill: Spill, width: int, block: Block) -> SortedBlock:
    """Each `width` vertices are a point or a triangle, which goes where its first vertex lies."""
    rows = block.read(0, block.row_count).reshape(-1, width)
    block.path.unlink()
    return SortedBlock.write(rows, rows["position"][:, 0], regions, spill)


def _write_points(copied: list[_Copied], spill: Spill, output: chunks.Output) -> _Written:
    blocks = [it.block for it in copied]
    count, generated = sum(it.row_count for it in blocks), _generated(copied)
    regions = _regions(copied, -(-count // MOST_POINTS))
    in_order = _each(partial(_sort_own_rows, regions, spill, 1), blocks)
    census = Census.join([it.census for it in copied])
    batches, drawn, shown = Batches(in_order, int(MOST_POINTS * _MISJUDGED)), [], []

    def make(index: int) -> chunks.Result | None:
        if SPLAT in census.filled:
            kept, centres = pool.run(_gather_splats, batches[index], spill)
            piece, valid = pool.run(_splats_piece, kept, order_of(centres), output.prepare)
        else:
            records = pool.run(Batch.read, batches[index])[:, 0]
            piece, valid = _points_piece(records, census, generated, output.prepare)
        drawn.append(valid)
        shown.append(piece is not None)
        return None if piece is None else chunks.Result(piece)

    chunks.write_in_order(make, len(batches), output.writer, 1 - 2 * _PASS_SHARE)
    return _Written(count, sum(drawn) * any(shown), census)


def _points_piece(
    records: Records, census: Census, generated: _Generated, prepare: _Prepare
) -> tuple[Any, int]:
    """None if it is empty, and how many of its points are valid."""
    cloud = cloud_of(records, census)
    built = build_points(
        replace(cloud, generated_scale=generated[0], generated_offset=generated[1])
    )
    return prepare(built, True) if built.triangle_count else None, built.triangle_count


def _gather_splats(batch: Batch, spill: Spill) -> tuple[Kept[Records], Floats]:
    records = batch.read()[:, 0]
    return spill.keep(records), records["position"].copy()


def _splats_piece(kept: Kept[Records], order: Words, prepare: _Prepare) -> tuple[Any, int]:
    """As `_points_piece`. Splats that are too faint to be kept count as valid."""
    records = kept.load()
    kept.discard()
    built, valid = build_cloud(*Cloud.from_rows(records["position"].copy(), records[SPLAT]), order)
    return prepare(built, True) if built.triangle_count else None, valid


def _corner_tables(spans: list[CornerSpan], spill: Spill) -> Tables:
    def copied(field: str) -> list[Block]:
        own = _in_blocks([it for it in spans if it.field == field])
        return parallel_map(partial(pool.run, _copy_corners, spill), own)

    return {field: copied(field) for field in {it.field for it in spans}}


def _copy_corners(spill: Spill, spans: list[CornerSpan]) -> Block:
    with reading():
        values = np.concatenate([span.read() for span in spans])
    return Block.write(records_from({spans[0].field: values}), spill)


def _write_triangles(
    copied: list[_Copied],
    tables: Tables,
    faces: list[FaceSpan],
    spill: Spill,
    output: chunks.Output,
) -> _Written:
    blocks, corners = [it.block for it in copied], [Census.of(np.zeros(0, []))]
    if faces:
        if sum(it.row_count for it in blocks) >> 32:
            raise UnreadableFileError("it has more than the limit of 4,294,967,295 vertices")
        regions = _regions(copied, -(-_estimated_triangles(faces) // chunks.MOST_TRIANGLES))
        sort = partial(_sort_faces, regions, spill, {"vertex": blocks, **tables})
        in_order, counts, corners = map(list, zip(*_each(sort, _in_blocks(faces)), strict=True))
        count = sum(counts)
        _remove([block for table in tables.values() for block in table])
    else:
        count = sum(it.row_count for it in blocks) // 3
        regions = _regions(copied, -(-count // chunks.MOST_TRIANGLES))
        in_order, blocks = _each(partial(_sort_own_rows, regions, spill, 3), blocks), []
    batches = Batches(in_order, int(chunks.MOST_TRIANGLES * _MISJUDGED))

    def gather_chunk(index: int) -> _Gathered | None:
        return pool.run(_gather_chunk, batches[index], blocks, spill)

    found = list(filter(None, map_with_progress(gather_chunk, range(len(batches)), _PASS_SHARE)))
    _remove(blocks + [it.block for it in in_order])
    censuses = Census.join([it.census for it in copied]), Census.join(corners)
    if found:
        mesh = partial(_chunk_mesh, *censuses)
        own = [
            chunks.Chunk(partial(mesh, it.patch), it.positions, it.box, it.triangle_count)
            for it in found
        ]
        output = output._replace(prepare=partial(_with_byte_colors, output.prepare))
        chunks.build_chunks(own, _generated(copied), spill, output, 1 - 3 * _PASS_SHARE)
    return _Written(count, sum(it.triangle_count for it in found), Census.join(censuses))


def _estimated_triangles(faces: list[FaceSpan]) -> int:
    tried = [faces[index] for index in (0, (len(faces) - 1) // 2, -1)]
    with reading():
        most = max(np.maximum(it.read().lengths - 2, 0).sum() / it.size for it in tried)
    return round(most * sum(it.size for it in faces))


def _sort_faces(
    regions: Regions, spill: Spill, tables: Tables, spans: list[FaceSpan]
) -> tuple[SortedBlock, int, Census]:
    """Also returns how many triangles they had, valid or not, and the census of their corners."""
    parts, counts = zip(*(triangle_rows(span, tables) for span in spans), strict=True)
    rows = np.concatenate(parts)
    places = gather(tables["vertex"], rows["vertices"][:, 0])["position"]
    corners = rows["corners"].ravel() if "corners" in rows.dtype.names else np.zeros(0, [])
    return SortedBlock.write(rows, places, regions, spill), sum(counts), Census.of(corners)


def _gather_chunk(batch: Batch, vertices: list[Block], spill: Spill) -> _Gathered | None:
    patch = Patch.of(batch.read(), vertices)
    if not len(patch.triangles):
        return None
    positions = patch.vertices["position"].copy()
    kept = spill.keep(patch), spill.keep(positions)
    return _Gathered(*kept, chunks.box_of(positions), len(patch.triangles))


def _chunk_mesh(census: Census, corner_census: Census, kept: Kept[Patch]) -> Mesh:
    patch = kept.load()
    kept.discard()
    return patch.mesh(census, corner_census)


def _with_byte_colors(prepare: _Prepare, piece: Geometry, is_root: bool) -> Any:
    """The simplifier needs floats, but the bytes that they came from take a third of the room."""
    shading, seams = Shading.read(piece)
    index = dict(shading.names).get(name_hash(DEFAULT_COLOR))
    if index is not None:
        opaque = np.pad(shading.tables[index].view(np.float32), ((0, 0), (0, 1)), constant_values=1)
        shading.tables[index] = srgb_bytes(opaque).view(np.uint32)
        stream = piece.arrays["shading"] = shading.write(piece.header, seams)
        widths = stream[2 : 3 * len(shading.names) : 3]
        widths[[table == index for _, table in shading.names]] = 0  # which stands for bytes
    return prepare(piece, is_root)
