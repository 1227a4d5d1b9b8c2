"""The device's scan and sort, against NumPy's."""

import numpy as np
import pytest

from meshlet_renderer.native_bridge.vulkan.sorting import Sorter


@pytest.mark.parametrize("count", [1, 7, 1024, 1025, 1_100_003])
def test_a_scan_sums_the_words_before_each(device, count):
    words = np.random.default_rng(count).integers(0, 1000, count, np.uint32)
    with device.upload(words) as buffer, Sorter(device) as sorter:
        with device.stream() as commands:
            sorter.record_scan(commands, buffer.address, count)
        assert np.array_equal(device.read(buffer, np.uint32), words.cumsum() - words)


@pytest.mark.parametrize(
    ("count", "bits"), [(1, 32), (5, 1), (2048, 32), (2049, 9), (70_001, 17), (70_001, 32)]
)
def test_a_sort_is_stable_and_looks_only_at_the_low_bits(device, count, bits):
    keys = np.random.default_rng(bits).integers(0, 1 << 32, count, np.uint32)
    keys[::3] = keys[0]
    order = np.argsort(keys & np.uint32((1 << bits) - 1), kind="stable")
    pairs = np.stack([keys, np.arange(count, dtype=np.uint32)])
    with device.upload(pairs) as buffer, Sorter(device) as sorter:
        with device.stream() as commands:
            sorter.record_sort(commands, buffer.address, buffer.address + 4 * count, count, bits)
        assert np.array_equal(device.read(buffer, np.uint32).reshape(2, -1), [keys[order], order])
