"""What Vulkan leaves to each driver, and the drivers that run these tests happen to forgive."""

import pytest

from meshlet_renderer.native_bridge.layout import constant
from meshlet_renderer.native_bridge.vulkan import adapters, profile
from meshlet_renderer.native_bridge.vulkan.api import vk

LOCAL, HOST, CACHED = 0x1, 0x6, 0x8  # VkMemoryPropertyFlags; HOST is visible and coherent


@pytest.mark.skipif(not adapters.validates(), reason="needs the validation layers")
def test_validation_reports_a_missing_barrier(device):
    with device.buffer(256) as source, device.buffer(256) as target:
        commands = device.commands()
        commands.fill(source, 0, overlap=True)
        commands.copy(source, target)
        device.submit(commands)
    messages = adapters.validation_messages.copy()
    adapters.validation_messages.clear()
    assert messages
    assert all("READ_AFTER_WRITE" in message for message in messages)


@pytest.mark.parametrize(
    ("types", "expected"),
    [
        ([0, LOCAL, HOST, HOST | CACHED, LOCAL | HOST], [1, 2, 3, 4]),
        ([LOCAL, LOCAL | HOST, HOST | CACHED], [0, 2, 2, 1]),
        ([LOCAL, LOCAL | HOST, LOCAL | HOST | CACHED], [0, 1, 2, 1]),
        ([LOCAL | HOST], [0, 0, 0, 0]),
        ([LOCAL, HOST], [0, 1, 1, 1]),
    ],
    ids=["discrete", "mapped video memory first", "unified", "one type", "none mapped"],
)
def test_host_buffers_stay_out_of_video_memory(device, monkeypatch, types, expected):
    def describe(_, properties):
        memory = properties.memoryProperties
        memory.memoryTypeCount, memory.memoryTypes = len(types), [(flags, 0) for flags in types]
        memory.memoryHeapCount, memory.memoryHeaps = 1, [(1 << 30, LOCAL)]

    monkeypatch.setattr(vk, "vkGetPhysicalDeviceMemoryProperties2", describe)
    heaps, kinds = device.adapter.heaps(), ("device", "upload", "readback", "mapped")
    assert [heaps.types(0xFF, kind, 1, unified=False)[0] for kind in kinds] == expected


@pytest.mark.parametrize("kind", [profile.CPU, profile.INTEGRATED, profile.DISCRETE])
def test_a_full_deferred_list_fits_one_task_dispatch(kind):
    groups, rest = divmod(kind.list_caps.deferred, constant("TASK_TRIANGLES"))
    assert groups <= 65535
    assert not rest


def test_the_least_limits_of_vulkan_are_named(device):
    limits = vk.ffi.new("VkPhysicalDeviceLimits*", device.limits[0])
    assert not adapters._lacking_limits(limits)
    limits.subPixelPrecisionBits, limits.maxComputeWorkGroupInvocations = 4, 128
    limits.maxViewportDimensions, limits.maxFramebufferHeight = (4096, 4096), 4096
    assert adapters._lacking_limits(limits) == [
        "8 bits of sub-pixel precision",
        "viewports of 16,384 pixels",
        "frames of 8,192 pixels",
        "workgroups of 256 threads",
    ]
