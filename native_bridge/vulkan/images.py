"""Images, their views and their mipmaps."""

from contextlib import ExitStack
from typing import Any

from numpy.typing import NDArray

from .api import Handle, check, create, new, vk
from .device import STAGING_BYTES, Device
from .memory import Buffer

_COLOR_ASPECT = 1  # VK_IMAGE_ASPECT_COLOR_BIT, needed before Vulkan loads


def create_image(
    device: Device,
    owner: ExitStack,
    texel_format: int,
    size: tuple[int, int],
    levels: int,
    usage: int,
    flags: int = 0,
) -> Handle:
    info = new(
        "VkImageCreateInfo",
        flags=flags,
        imageType=vk.VK_IMAGE_TYPE_2D,
        format=texel_format,
        extent=(*size, 1),
        mipLevels=levels,
        arrayLayers=1,
        samples=vk.VK_SAMPLE_COUNT_1_BIT,
        usage=usage,
    )
    handle = create("VkImage", vk.vkCreateImage, device.handle, info)
    owner.callback(vk.vkDestroyImage, device.handle, handle, vk.ffi.NULL)
    needs = new("VkMemoryRequirements")
    vk.vkGetImageMemoryRequirements(device.handle, handle, needs)
    device.finish()  # closed buffers may be waiting for it
    memory = device.memory.allocate(needs, "device", owner)
    check(vk.vkBindImageMemory(device.handle, handle, memory, 0), "bind an image")
    return handle


def create_view(
    device: Device,
    owner: ExitStack,
    image: Handle,
    texel_format: int,
    levels: int,
    swizzle: tuple[int, ...] = (0, 0, 0, 0),
    aspect: int = _COLOR_ASPECT,
) -> Handle:
    info = new(
        "VkImageViewCreateInfo",
        image=image,
        viewType=vk.VK_IMAGE_VIEW_TYPE_2D,
        format=texel_format,
        components=swizzle,
        subresourceRange=(aspect, 0, levels, 0, 1),
    )
    view = create("VkImageView", vk.vkCreateImageView, device.handle, info)
    owner.callback(vk.vkDestroyImageView, device.handle, view, vk.ffi.NULL)
    return view


def fill_with_mipmaps(device: Device, image: Handle, pixels: NDArray[Any], levels: int) -> None:
    """Copies bands of rows through one small buffer, then makes the mipmaps."""
    height, width, _ = pixels.shape
    general = vk.VK_IMAGE_LAYOUT_GENERAL
    band = min(STAGING_BYTES // pixels[0].nbytes, height)
    with device.buffer(band * pixels[0].nbytes, "upload") as staging:
        for first in range(0, height, band):
            rows = pixels[first : first + band]
            staging.array(rows.dtype, rows.size).reshape(rows.shape)[:] = rows
            commands = device.commands()
            if first == 0:
                commands.call(transition, image, levels, vk.VK_IMAGE_LAYOUT_UNDEFINED, general)
            commands.call(_copy_rows, staging, image, first, (width, len(rows), 1))
            device.submit(commands)
    commands = device.commands()
    for level in range(1, levels):
        commands.call(_shrink, image, level, width, height)
    commands.call(transition, image, levels, general, vk.VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL)
    device.submit(commands)


def _level(level: int) -> tuple[int, int, int, int]:
    return _COLOR_ASPECT, level, 0, 1


def transition(
    buffer: Handle, image: Handle, levels: int, old: int, layout: int, aspect: int = _COLOR_ASPECT
) -> None:
    everything = vk.VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT
    change = new(
        "VkImageMemoryBarrier2",
        srcStageMask=everything,
        srcAccessMask=vk.VK_ACCESS_2_MEMORY_WRITE_BIT,
        dstStageMask=everything,
        dstAccessMask=vk.VK_ACCESS_2_MEMORY_READ_BIT | vk.VK_ACCESS_2_MEMORY_WRITE_BIT,
        oldLayout=old,
        newLayout=layout,
        image=image,
        subresourceRange=(aspect, 0, levels, 0, 1),
    )
    dependency = new("VkDependencyInfo", imageMemoryBarrierCount=1, pImageMemoryBarriers=change)
    vk.vkCmdPipelineBarrier2(buffer, dependency)


def _copy_rows(
    buffer: Handle, source: Buffer, image: Handle, first: int, extent: tuple[int, int, int]
) -> None:
    region = new(
        "VkBufferImageCopy",
        bufferOffset=source.offset,
        imageSubresource=_level(0),
        imageOffset=(0, first, 0),
        imageExtent=extent,
    )
    vk.vkCmdCopyBufferToImage(
        buffer, source.block.handle, image, vk.VK_IMAGE_LAYOUT_GENERAL, 1, region
    )


def _shrink(buffer: Handle, image: Handle, level: int, width: int, height: int) -> None:
    def corners(of: int) -> list[tuple[int, int, int]]:
        return [(0, 0, 0), (max(width >> of, 1), max(height >> of, 1), 1)]

    region = new(
        "VkImageBlit",
        srcSubresource=_level(level - 1),
        srcOffsets=corners(level - 1),
        dstSubresource=_level(level),
        dstOffsets=corners(level),
    )
    general = vk.VK_IMAGE_LAYOUT_GENERAL
    vk.vkCmdBlitImage(buffer, image, general, image, general, 1, region, vk.VK_FILTER_LINEAR)
