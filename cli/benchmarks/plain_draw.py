"""The peer that every device has: one indexed, instanced hardware draw into a depth buffer."""

from contextlib import ExitStack
from struct import pack

import numpy as np

from ...native_bridge.geometry.model import Mesh
from ...native_bridge.passes.view import view_record
from ...native_bridge.resident.device_scene import DeviceScene
from ...native_bridge.scene.camera import Camera
from ...native_bridge.vulkan.api import new, vk
from ...native_bridge.vulkan.images import create_image, create_view, transition
from ...native_bridge.vulkan.memory import Closing


class PlainDraw(Closing):
    """For a perspective view of a scene whose instances are all of one mesh."""

    def __init__(self, scene: DeviceScene, mesh: Mesh, size: tuple[int, int]) -> None:
        self._scene, self._size, self._index_count = scene, size, mesh.triangles.size
        device = self._device = scene.device
        depth, general = vk.VK_FORMAT_D32_SFLOAT, vk.VK_IMAGE_LAYOUT_GENERAL
        aspect = vk.VK_IMAGE_ASPECT_DEPTH_BIT
        with ExitStack() as stack:
            self._positions = stack.enter_context(device.upload(mesh.positions))
            self._indices = stack.enter_context(device.upload(mesh.triangles))
            usage = (
                vk.VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT | vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT
            )
            self._image = create_image(device, stack, depth, size, 1, usage)
            self._attachment = new(
                "VkRenderingAttachmentInfo",
                imageView=create_view(device, stack, self._image, depth, 1, aspect=aspect),
                imageLayout=general,
                loadOp=vk.VK_ATTACHMENT_LOAD_OP_CLEAR,
            )
            commands = device.commands()
            commands.call(transition, self._image, 1, vk.VK_IMAGE_LAYOUT_UNDEFINED, general, aspect)
            device.submit(commands)
            self._pipeline = device.pipelines.graphics(
                ("plain_draw.vert",),
                {},
                pNext=new("VkPipelineRenderingCreateInfo", depthAttachmentFormat=depth),
                pDepthStencilState=new(
                    "VkPipelineDepthStencilStateCreateInfo",
                    depthTestEnable=True,
                    depthWriteEnable=True,
                    depthCompareOp=vk.VK_COMPARE_OP_GREATER,
                ),
            )
            self._stack = stack.pop_all()

    def draw(self, camera: Camera) -> None:
        commands = self._device.commands()
        view = commands.uniforms(view_record(self._scene, camera, 0))
        whole = 0, 0, *self._size
        commands.begin_drawing(whole, whole, self._attachment)
        commands.bind(self._pipeline, (view, 0), pack("<Q", self._positions.address))
        indices, instances = self._indices, len(self._scene.scene.instances)
        commands.steps += [
            (
                vk.vkCmdBindIndexBuffer,
                indices.block.handle,
                indices.offset,
                vk.VK_INDEX_TYPE_UINT32,
            ),
            (vk.vkCmdDrawIndexed, self._index_count, instances, 0, 0, 0),
        ]
        commands.end_drawing()
        self._device.submit(commands)

    def covered(self) -> int:
        """The pixels that the last draw covered."""
        pixels = self._size[0] * self._size[1]
        with self._device.buffer(4 * pixels, "readback") as host:
            region = new(
                "VkBufferImageCopy",
                bufferOffset=host.offset,
                imageSubresource=(vk.VK_IMAGE_ASPECT_DEPTH_BIT, 0, 0, 1),
                imageExtent=(*self._size, 1),
            )
            commands = self._device.commands()
            source = self._image, vk.VK_IMAGE_LAYOUT_GENERAL
            commands.call(vk.vkCmdCopyImageToBuffer, *source, host.block.handle, 1, region)
            self._device.submit(commands)
            return int(np.count_nonzero(host.array(np.float32, pixels)))

    def close(self) -> None:
        self._stack.close()
