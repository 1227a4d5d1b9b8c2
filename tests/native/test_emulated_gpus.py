"""The GPUs that users own, played by lavapipe with some of its answers changed."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from drawing import UNLIT, pixel_camera, square

from meshlet_renderer.native_bridge import devices
from meshlet_renderer.native_bridge.errors import OutOfMemoryError, UnsupportedError
from meshlet_renderer.native_bridge.materials import plain
from meshlet_renderer.native_bridge.passes.frame import Frame
from meshlet_renderer.native_bridge.scene.procedural import make_scene, translations
from meshlet_renderer.native_bridge.vulkan import adapters, heaps, memory, profile, queue
from meshlet_renderer.native_bridge.vulkan.api import vk
from meshlet_renderer.native_bridge.vulkan.device import Device
from meshlet_renderer.native_bridge.vulkan.pace import Pace

MIB = 1 << 20
RED = plain.emissive("Red", (1, 0, 0))
DEEP = {"xray_alpha": 0.5, "layers": 32}  # 256 bytes a pixel
CLOCKED = "vkBeginCommandBuffer", "vkCmdDispatch", "vkQueueSubmit", "vkGetFenceStatus"
LOCAL, HOST = 0x1, 0x6  # VkMemoryPropertyFlags


@pytest.fixture(autouse=True)
def lavapipe(device):
    if device.report.kind != "cpu":
        pytest.skip("it changes what lavapipe answers")


def amend(monkeypatch, function, change):
    """Lets the driver answer, then has `change` edit the last argument."""
    real = getattr(vk, function)
    monkeypatch.setattr(vk, function, lambda *given: (real(*given), change(given[-1]))[0])


def chained(head, name):
    """The struct of this type in a pNext chain."""
    wanted, link = adapters.new(name).sType, vk.ffi.cast("VkBaseOutStructure*", head)
    while link and link.sType != wanted:
        link = link.pNext
    return vk.ffi.cast(f"{name}*", link)


class Card:
    """A heap of its own and the host's, each with one memory type. Others may use some."""

    def __init__(self, monkeypatch, own, host, like):
        self.sizes, self.others, self.blocks = [own, host], [0, 0], {}
        self.allocate, self.free = vk.vkAllocateMemory, vk.vkFreeMemory
        chosen = profile.CPU._replace(is_cpu=False, shares_host_memory=like.shares_host_memory)
        monkeypatch.setattr(adapters, "profile_of", lambda _: chosen)
        monkeypatch.setattr(memory, "_BUDGET_SECONDS", 0.0)
        monkeypatch.setattr(heaps, "_LEAST_GRANT", 0)
        monkeypatch.setattr(vk, "vkGetPhysicalDeviceMemoryProperties2", self.describe)
        monkeypatch.setattr(vk, "vkAllocateMemory", self.take)
        monkeypatch.setattr(vk, "vkFreeMemory", self.give_back)
        for kind in "Buffer", "Image":
            function = f"vkGet{kind}MemoryRequirements"
            amend(monkeypatch, function, lambda needs: setattr(needs, "memoryTypeBits", 3))

    def used(self, heap):
        return sum(size for within, size in self.blocks.values() if within == heap)

    def describe(self, _, properties):
        found = properties.memoryProperties
        found.memoryTypeCount, found.memoryTypes = 2, [(LOCAL, 0), (HOST, 1)]
        found.memoryHeapCount, found.memoryHeaps = 2, [(self.sizes[0], LOCAL), (self.sizes[1], 0)]
        if budgets := chained(properties, "VkPhysicalDeviceMemoryBudgetPropertiesEXT"):
            budgets.heapBudget = [self.sizes[heap] - self.others[heap] for heap in (0, 1)]
            budgets.heapUsage = [self.used(0), self.used(1)]

    def take(self, device, info, callbacks, made):
        heap, info.memoryTypeIndex = info.memoryTypeIndex, 0
        if self.used(heap) + info.allocationSize > self.sizes[heap]:
            return vk.VK_ERROR_OUT_OF_DEVICE_MEMORY
        result = self.allocate(device, info, callbacks, made)
        self.blocks[made[0]] = heap, info.allocationSize
        return result

    def give_back(self, device, block, callbacks):
        self.blocks.pop(block, None)
        self.free(device, block, callbacks)


@pytest.fixture
def card(monkeypatch, new_device):
    """Makes the shared device such a card."""
    return lambda own, host, like: Card(monkeypatch, own, host, like)


def test_an_integrated_gpu_goes_on_into_the_hosts_heap(card, renderer):
    apu = card(16 * MIB, 1024 * MIB, profile.INTEGRATED)
    scene = make_scene([square(700)], translations([0, 0, -1]))
    result = renderer.render(scene, pixel_camera(2048, 1024), UNLIT)
    assert devices.shared().report.memory_bytes == 1040 * MIB
    assert result.stats["tiles"] == 1 and result.stats["memory_bytes"] > apu.used(0) > 0
    assert np.count_nonzero(result.color[..., 3]) == 700**2


def test_a_discrete_gpu_keeps_to_what_others_leave_of_its_own(card):
    geforce = card(2048 * MIB, 8192 * MIB, profile.DISCRETE)
    device = devices.shared()
    with device.buffer(300 * MIB):
        assert device.memory.budget >= 2047 * MIB
        geforce.others[0] = 1448 * MIB
        assert 599 * MIB <= device.memory.budget <= 600 * MIB
        with pytest.raises(OutOfMemoryError, match="budget of 629 MB"):
            device.buffer(400 * MIB)
        geforce.others[0] = 0
        device.buffer(400 * MIB).close()


def test_a_renderer_gives_back_memory_that_others_have_taken(card, renderer, monkeypatch):
    geforce = card(2048 * MIB, 8192 * MIB, profile.DISCRETE)
    scene = make_scene([square(700)], translations([0, 0, -1]))
    draw = partial(renderer.render, scene, pixel_camera(640, 640), replace(UNLIT, **DEEP))
    frames, make = [], Frame.__init__
    monkeypatch.setattr(Frame, "__init__", lambda *given: frames.append(make(*given)))
    roomy = draw()
    assert geforce.used(0) > 110 * MIB
    geforce.others[0] = 1948 * MIB
    assert np.array_equal(draw().color, roomy.color)
    assert geforce.used(0) <= 100 * MIB
    frame_count = len(frames)
    assert draw().stats["tiles"] > 1 and len(frames) == frame_count  # it knows what fits
    geforce.others[0] = 0
    assert draw().stats["tiles"] == 1


class SlowGpu:
    """A clock by which each workgroup takes a while, and a watchdog of two seconds."""

    def __init__(self, monkeypatch, seconds_a_group):
        self.now, self.recorded, self.submissions, self.resets = 0.0, {}, [], 0
        self._cost, self._waiting = seconds_a_group, 0.0
        self._real = {name: getattr(vk, name) for name in CLOCKED}
        for name in CLOCKED:
            monkeypatch.setattr(vk, name, getattr(self, name))
        monkeypatch.setattr(queue, "perf_counter", lambda: self.now)
        chosen = profile.CPU._replace(submission_seconds=0.25, shading_run=1)
        monkeypatch.setattr(adapters, "profile_of", lambda _: chosen)

    def vkBeginCommandBuffer(self, buffer, info):
        self.recorded[buffer] = 0.0
        return self._real["vkBeginCommandBuffer"](buffer, info)

    def vkCmdDispatch(self, buffer, *groups):
        self.recorded[buffer] += self._cost * math.prod(groups)
        self._real["vkCmdDispatch"](buffer, *groups)

    def vkQueueSubmit(self, to, count, submission, fence):
        seconds = self.recorded[submission.pCommandBuffers[0]]
        if seconds > 2:
            self.resets += 1
            return vk.VK_ERROR_DEVICE_LOST
        self.submissions.append(seconds)
        self._waiting += seconds
        return self._real["vkQueueSubmit"](to, count, submission, fence)

    def vkGetFenceStatus(self, *_):
        self.now, self._waiting = self.now + self._waiting + 1e-6, 0.0
        return vk.VK_NOT_READY


def draw_square(renderer):
    scene = make_scene([square(300)], translations([0, 0, -1]), materials=[RED])
    result = renderer.render(scene, pixel_camera(512, 512), UNLIT)
    assert np.count_nonzero(result.color[..., 0]) == 300**2
    return result


@pytest.mark.parametrize(("seconds", "resets"), [(1.0, 0), (3.0, 1)])
def test_a_slow_gpu_gets_submissions_of_a_safe_length(
    new_device, renderer, monkeypatch, seconds, resets
):
    with monkeypatch.context() as patch:
        counter = SlowGpu(patch, 1e-9)
        assert draw_square(renderer).stats["tiles"] == 1
        devices.close_shared()
    gpu = SlowGpu(monkeypatch, 1e-9 * seconds / max(counter.submissions))
    for _ in range(3):
        gpu.submissions.clear()
        tiles = draw_square(renderer).stats["tiles"]
    assert gpu.resets == resets
    assert max(gpu.submissions) <= 0.25 and 1 < tiles <= 32


def test_a_device_that_was_slow_gets_its_full_load_back():
    pace = Pace(0.25)
    pace.observe(1.0, [("lists", 0.9), ("pixels", 0.1)])
    assert pace.is_careful and pace.shares == {"lists": 0.25, "pixels": 1}
    for _ in range(1000):
        pace.observe(0.01)
    assert not pace.is_careful and pace.shares == {"lists": 1, "pixels": 1}


def test_a_viewport_goes_on_after_a_reset(new_device, renderer, monkeypatch):
    scene = make_scene([square(8)], translations([0, 0, -1]), materials=[RED])
    submit, answers = vk.vkQueueSubmit, [vk.VK_ERROR_DEVICE_LOST]
    renderer.refine(scene, pixel_camera(16, 16), UNLIT, 0)
    monkeypatch.setattr(vk, "vkQueueSubmit", lambda *it: answers.pop() if answers else submit(*it))
    stats = renderer.refine(scene, pixel_camera(16, 16), UNLIT, 0).stats
    assert not answers and stats["triangles"]["software"] == 2


@pytest.mark.parametrize(("vendor", "lanes"), [(0x8086, 8), (0x1002, 32)])
def test_intel_gets_its_smallest_subgroups(monkeypatch, vendor, lanes):
    def change(properties):
        properties.properties.vendorID = vendor
        sizes = chained(properties, "VkPhysicalDeviceVulkan13Properties")
        sizes.minSubgroupSize, sizes.maxSubgroupSize = 8, 64

    amend(monkeypatch, "vkGetPhysicalDeviceProperties2", change)
    assert devices.survey()[-1].subgroup_size == lanes


def test_a_gpu_without_64_bit_atomics_is_not_told_to_update_its_driver(monkeypatch):
    def change(features):
        chained(features, "VkPhysicalDeviceVulkan12Features").shaderBufferInt64Atomics = False

    amend(monkeypatch, "vkGetPhysicalDeviceFeatures2", change)
    amend(monkeypatch, "vkGetPhysicalDeviceProperties", lambda it: setattr(it, "deviceType", 1))
    with pytest.raises(UnsupportedError, match=r"no 64-bit atomics.* No driver update") as refusal:
        Device()
    assert "Update" not in str(refusal.value)


def test_an_intel_arc_without_64_bit_atomics_is_told_to_update_its_driver():
    def refusal(name):
        lacks = ["shaderBufferInt64Atomics"]
        return adapters.DeviceReport(name, "discrete", missing=lacks, vendor=0x8086).refusal

    assert "Update the graphics driver" in refusal("Intel(R) Arc(TM) A770 Graphics")
    assert "No driver update" in refusal("Intel(R) UHD Graphics 630")


def test_drivers_that_find_no_device_get_advice(monkeypatch):
    monkeypatch.setattr(
        vk, "vkEnumeratePhysicalDevices", lambda *_: vk.VK_ERROR_INITIALIZATION_FAILED
    )
    with pytest.raises(UnsupportedError, match="Install your graphics card's current driver"):
        Device()
