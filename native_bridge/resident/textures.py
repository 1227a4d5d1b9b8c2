"""Materials' images and their samplers, in the bindless set."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import LimitError
from ..materials.model import Extension, Image
from ..vulkan.api import Handle, create, new, vk
from ..vulkan.device import Device
from ..vulkan.images import create_image, create_view, fill_with_mipmaps
from ..vulkan.memory import Closing

ANISOTROPY = 8.0
_FORMATS = {
    "uint8": "8_UNORM",
    "uint16": "16_UNORM",
    "float16": "16_SFLOAT",
    "float32": "32_SFLOAT",
}
_ADDRESS_MODES = {
    "REPEAT": "REPEAT",
    "EXTEND": "CLAMP_TO_EDGE",
    "CLIP": "CLAMP_TO_BORDER",
    "MIRROR": "MIRRORED_REPEAT",
}
_SPARE_ALLOCATIONS = 256  # left for buffers


@dataclass(frozen=True)
class Binding:
    """An image and a sampler: one slot of the set."""

    image: Image
    nearest: bool
    extension: Extension


@dataclass
class _Resident:
    view: Handle
    size: tuple[int, int]
    resources: ExitStack
    bindings: set[Binding] = field(default_factory=set)


class ImageStore(Closing):
    """Shared by all users of a device. An image stays for as long as any binding of it is held."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._images: dict[Image, _Resident] = {}
        self._samplers: dict[tuple[bool, Extension], Handle] = {}
        self._slots: dict[Binding, int] = {}
        self._free_slots: list[int] = []
        self._holders: Counter[Binding] = Counter()

    def __len__(self) -> int:
        return len(self._images)

    def acquire(self, binding: Binding) -> None:
        if binding not in self._slots:
            self._check_room(binding.image)
            self._device.finish()  # the set must not change under a frame in flight
            sampler = self._sampler(binding.nearest, binding.extension)
            if binding.image not in self._images:
                self._images[binding.image] = _upload(self._device, binding.image)
            resident = self._images[binding.image]
            resident.bindings.add(binding)
            slot = self._free_slots.pop() if self._free_slots else len(self._slots)
            self._slots[binding] = slot
            self._write(slot, sampler, resident.view)
        self._holders[binding] += 1

    def release(self, binding: Binding) -> None:
        if binding not in self._slots:  # the device has closed
            return
        self._holders[binding] -= 1
        if not self._holders[binding]:
            self._device.finish()  # a frame in flight may still read it
            del self._holders[binding]
            self._free_slots.append(self._slots.pop(binding))
            self._images[binding.image].bindings.remove(binding)
            if not self._images[binding.image].bindings:
                self._images.pop(binding.image).resources.close()

    def slot(self, binding: Binding) -> int:
        return self._slots[binding]

    def size(self, image: Image) -> tuple[int, int]:
        """Width and height on the device."""
        return self._images[image].size

    def close(self) -> None:
        self._slots.clear()
        self._holders.clear()
        while self._images:
            self._images.popitem()[1].resources.close()
        while self._samplers:
            vk.vkDestroySampler(self._device.handle, self._samplers.popitem()[1], vk.ffi.NULL)

    def _check_room(self, image: Image) -> None:
        most_slots = self._device.report.max_textures
        most_images = self._device.limits.maxMemoryAllocationCount - _SPARE_ALLOCATIONS
        if len(self._slots) >= most_slots or (
            image not in self._images and len(self._images) >= most_images
        ):
            limit = min(most_slots, most_images)
            raise LimitError(f"The scene uses more than this device's limit of {limit:,} textures.")

    def _sampler(self, nearest: bool, extension: Extension) -> Handle:
        if (nearest, extension) not in self._samplers:
            mode = getattr(vk, f"VK_SAMPLER_ADDRESS_MODE_{_ADDRESS_MODES[extension]}")
            texel_filter = vk.VK_FILTER_NEAREST if nearest else vk.VK_FILTER_LINEAR
            info = new(
                "VkSamplerCreateInfo",
                magFilter=texel_filter,
                minFilter=texel_filter,
                mipmapMode=vk.VK_SAMPLER_MIPMAP_MODE_LINEAR,
                addressModeU=mode,
                addressModeV=mode,
                addressModeW=mode,
                anisotropyEnable=is_anisotropic(self._device) and not nearest,
                maxAnisotropy=min(ANISOTROPY, self._device.limits.maxSamplerAnisotropy),
                maxLod=1000.0,
                borderColor=vk.VK_BORDER_COLOR_FLOAT_TRANSPARENT_BLACK,
            )
            made = create("VkSampler", vk.vkCreateSampler, self._device.handle, info)
            self._samplers[nearest, extension] = made
        return self._samplers[nearest, extension]

    def _write(self, slot: int, sampler: Handle, view: Handle) -> None:
        write = new(
            "VkWriteDescriptorSet",
            dstSet=self._device.pipelines.texture_set,
            dstArrayElement=slot,
            descriptorCount=1,
            descriptorType=vk.VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER,
            pImageInfo=[(sampler, view, vk.VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL)],
        )
        vk.vkUpdateDescriptorSets(self._device.handle, 1, write, 0, vk.ffi.NULL)


def is_anisotropic(device: Device) -> bool:
    return device.report.anisotropy and device.profile.anisotropic_filtering


def _fitted(pixels: NDArray[Any], longest: int, most_bytes: int) -> NDArray[Any]:
    """Halves an image until the device can hold it."""
    while max(pixels.shape[:2]) > longest or pixels.nbytes > most_bytes:
        rows = np.moveaxis(pixels, int(np.argmax(pixels.shape[:2])), 0)
        even = len(rows) // 2 * 2
        first, second = rows[:even:2], rows[1:even:2]
        halved = first / 2 + second / 2 if rows.dtype.kind == "f" else first // 2 + second // 2
        if rows.dtype.kind == "u":
            halved += (first | second) & 1
        pixels = np.moveaxis(halved, 0, int(np.argmax(pixels.shape[:2])))
    return pixels


def _format(pixels: NDArray[Any]) -> int:
    bits, kind = _FORMATS[pixels.dtype.name].split("_")
    channels = "".join(channel + bits for channel in "RGBA"[: pixels.shape[2]])
    return int(getattr(vk, f"VK_FORMAT_{channels}_{kind}"))


def _upload(device: Device, image: Image) -> _Resident:
    # Mipmaps add up to a half, and the driver pads rows.
    pixels = _fitted(image.pixels, device.limits.maxImageDimension2D, device.memory.max_buffer // 2)
    height, width, channels = pixels.shape
    levels = max(width, height).bit_length()
    # Mipmaps are averaged in linear light through an sRGB format, and read through a plain one.
    reinterpreted = image.srgb and pixels.dtype == np.uint8 and channels == 4
    with ExitStack() as stack:
        stored = vk.VK_FORMAT_R8G8B8A8_SRGB if reinterpreted else _format(pixels)
        usage = (
            vk.VK_IMAGE_USAGE_SAMPLED_BIT
            | vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT
            | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT
        )
        flags = reinterpreted * vk.VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT
        handle = create_image(device, stack, stored, (width, height), levels, usage, flags)
        fill_with_mipmaps(device, handle, pixels, levels)
        red, one = vk.VK_COMPONENT_SWIZZLE_R, vk.VK_COMPONENT_SWIZZLE_ONE
        swizzle = (red, red, red, one) if channels == 1 else (0, 0, 0, 0)
        view = create_view(device, stack, handle, _format(pixels), levels, swizzle)
        return _Resident(view, (width, height), stack.pop_all())
