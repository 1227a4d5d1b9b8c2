import io
import struct

import laspy
import numpy as np
import pytest
from model_files import las_bytes, vertices_in, with_uneven_chunks

from meshlet_renderer.native_bridge.geometry.files.survey import sampled_positions

MAP = np.array([512_345.0, 5_412_345.0, 300.0])
SCATTERED = np.random.default_rng(0).integers(1 << 16, size=(103_000, 3)) / 1024 + MAP
GRID = np.indices((60, 60, 1)).reshape(3, -1).T + MAP  # whose points compress to under a byte


@pytest.fixture
def read(tmp_path):
    def positions(data):
        (tmp_path / "cloud.laz").write_bytes(data)
        return vertices_in(tmp_path / "cloud.laz").positions

    return positions


def counting(data, count):
    data = bytearray(data)
    struct.pack_into(*(("<Q", data, 247) if data[25] >= 4 else ("<I", data, 107)), count)
    return bytes(data)


@pytest.mark.parametrize("point_format", [3, 7])
def test_uneven_chunks_give_each_point_once(read, tmp_path, point_format):
    data = with_uneven_chunks(las_bytes(SCATTERED, point_format, True), [7, 30_000, 31_000, 95_000])
    np.testing.assert_array_equal(read(data), SCATTERED)
    assert len(sampled_positions(tmp_path / "cloud.laz")) == len(SCATTERED)
    np.testing.assert_array_equal(read(counting(data, 10)), SCATTERED)


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("point_format", [1, 6])
@pytest.mark.parametrize("positions", [SCATTERED[:53_000], GRID], ids=["scattered", "grid"])
def test_a_header_that_counts_too_few_loses_none(read, positions, point_format, compress):
    data = las_bytes(positions, point_format, compress)
    for count in (0, 1000, len(positions) - (100 if positions is GRID else 1), len(positions)):
        np.testing.assert_array_equal(read(counting(data, count)), positions)


def test_what_follows_the_points_is_not_taken_for_more(read):
    plain = las_bytes(GRID)
    extended = laspy.read(io.BytesIO(plain))
    extended.evlrs.append(laspy.VLR("a program", 1, "", b"text" * 60))
    extended.write(stream := io.BytesIO())
    for data in (stream.getvalue(), plain + bytes(300), plain + b"a trailer" * 21):
        np.testing.assert_array_equal(read(data), GRID)
    np.testing.assert_array_equal(read(counting(stream.getvalue(), 5)), GRID)


@pytest.mark.parametrize("point_format", [1, 6])
def test_withheld_points_are_left_out(read, point_format):
    withheld = np.arange(len(GRID)) % 3 == 0
    data = las_bytes(GRID, point_format, withheld=withheld)
    np.testing.assert_array_equal(read(data), GRID[~withheld])
