"""Materials' images and their samplers, in the bindless set."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import LimitError
from ..materials.model import Extension, Image
from ..materials.texels import level_pixels
from ..vulkan.api import Handle, create, new, vk
from ..vulkan.device import Device
from ..vulkan.images import create_image, create_view, fill_with_mipmaps
from ..vulkan.memory import Closing
from .texture_plan import level_bytes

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
    level: int  # the finest of its mipmaps that the device holds
    nearest: bool
    extension: Extension


@dataclass
class _Resident:
    view: Handle
    resources: ExitStack
    bindings: set[Binding] = field(default_factory=set)


class ImageStore(Closing):
    """Shared by all users of a device. An image stays for as long as any binding of it is held."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._images: dict[tuple[Image, int], _Resident] = {}
        self._samplers: dict[tuple[bool, Extension], Handle] = {}
        self._slots: dict[Binding, int] = {}
        self._free_slots: list[int] = []
        self._holders: Counter[Binding] = Counter()

    def __len__(self) -> int:
        return len(self._images)

    def acquire(self, binding: Binding) -> None:
        if binding not in self._slots:
            key = binding.image, binding.level
            self._check_room(key)
            self._device.finish()  # the set must not change under a frame in flight
            sampler = self._sampler(binding.nearest, binding.extension)
            if key not in self._images:
                self._images[key] = _upload(self._device, *key)
            resident = self._images[key]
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
            key = binding.image, binding.level
            self._images[key].bindings.remove(binding)
            if not self._images[key].bindings:
                self._images.pop(key).resources.close()

    def slot(self, binding: Binding) -> int:
        return self._slots[binding]

    @property
    def held_bytes(self) -> int:
        return sum(level_bytes(*key) for key in self._images)

    def close(self) -> None:
        self._slots.clear()
        self._holders.clear()
        while self._images:
            self._images.popitem()[1].resources.close()
        while self._samplers:
            vk.vkDestroySampler(self._device.handle, self._samplers.popitem()[1], vk.ffi.NULL)

    def _check_room(self, key: tuple[Image, int]) -> None:
        most_slots = self._device.report.max_textures
        most_images = self._device.limits.maxMemoryAllocationCount - _SPARE_ALLOCATIONS
        if len(self._slots) >= most_slots or (
            key not in self._images and len(self._images) >= most_images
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


def _format(pixels: NDArray[Any]) -> int:
    bits, kind = _FORMATS[pixels.dtype.name].split("_")
    channels = "".join(channel + bits for channel in "RGBA"[: pixels.shape[2]])
    return int(getattr(vk, f"VK_FORMAT_{channels}_{kind}"))


def _upload(device: Device, image: Image, level: int) -> _Resident:
    pixels = level_pixels(image, level)
    height, width, channels = pixels.shape
    levels = max(width, height).bit_length()
    # Mipmaps are averaged in linear light through an sRGB format, and read through a plain one.
    reinterpreted = image.averages_in_light and pixels.dtype == np.uint8 and channels == 4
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
        return _Resident(view, stack.pop_all())
