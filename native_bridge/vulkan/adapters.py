"""The Vulkan instance, and what each of its devices can do."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from ..errors import UnsupportedError
from ..layout import constant
from .api import Handle, create, enumerate_all, extension_function, new, text, vk
from .heaps import BUDGET_EXTENSION, Heaps
from .profile import Profile, profile_of

VULKAN_1_3 = 1 << 22 | 3 << 12
MESH_EXTENSION = "VK_EXT_mesh_shader"
RECONVERGENCE_EXTENSION = "VK_KHR_shader_maximal_reconvergence"
RAY_TRACING_EXTENSIONS = [
    "VK_KHR_ray_tracing_pipeline",
    "VK_KHR_acceleration_structure",
    "VK_KHR_deferred_host_operations",
]
REQUIRED_FEATURES = {
    "VkPhysicalDeviceFeatures": ("shaderInt64", "fragmentStoresAndAtomics"),
    "VkPhysicalDeviceVulkan12Features": (
        "shaderBufferInt64Atomics",
        "bufferDeviceAddress",
        "scalarBlockLayout",
        "hostQueryReset",
        "shaderSubgroupExtendedTypes",
        "subgroupBroadcastDynamicId",
        "runtimeDescriptorArray",
        "descriptorBindingPartiallyBound",
        "descriptorBindingSampledImageUpdateAfterBind",
        "shaderSampledImageArrayNonUniformIndexing",
    ),
    "VkPhysicalDeviceVulkan13Features": (
        "dynamicRendering",
        "synchronization2",
        "subgroupSizeControl",
        "computeFullSubgroups",
        "maintenance4",
        "shaderDemoteToHelperInvocation",
    ),
}
_KINDS = ("other", "integrated", "discrete", "virtual", "cpu")  # in VkPhysicalDeviceType's order
_PREFERENCE = ("discrete", "integrated", "virtual", "other", "cpu")
_SUBGROUP_OPERATIONS = {
    "basic": 0x1,
    "vote": 0x2,
    "arithmetic": 0x4,
    "ballot": 0x8,
    "shuffle": 0x10,
    "relative shuffle": 0x20,
}
AMD, INTEL, NVIDIA = 0x1002, 0x8086, 0x10DE  # PCI vendor IDs
_MAX_SUBGROUP = 64  # the kernels keep a ballot in one 64-bit word
_GROUP_THREADS = 256  # in the largest workgroup

validation_messages: list[str] = []  # filled when MESHLET_VALIDATION is set
# It lasts, and keeps the drivers loaded: NVIDIA's fails for good after some twenty loads.
_first_instance: list[Handle] = []


@dataclass
class DeviceReport:
    name: str
    kind: str  # discrete, integrated, virtual, cpu or other
    driver: str = "unknown"
    missing: list[str] = field(default_factory=list)  # empty if the renderer can use it
    memory_bytes: int = 0
    mesh_shaders: bool = False
    ray_tracing: bool = False  # pipelines, whether or not it has hardware for them
    anisotropy: bool = False
    subgroup_size: int = 0  # the one that our kernels ask for
    max_textures: int = 0
    vendor: int = 0
    identity: str = ""  # by which other APIs know it, in hex: Windows' LUID, or else a UUID

    @property
    def refusal(self) -> str:
        """Why it cannot render, and what helps."""
        is_arc = self.vendor == INTEL and "Arc" in self.name  # its later drivers have them
        if "shaderBufferInt64Atomics" in self.missing and self.kind != "cpu" and not is_arc:
            return (
                f"{self.name} has no 64-bit atomics, which the rasterizer is built on. No driver "
                "update adds them. Use another graphics card, or Mesa's lavapipe on the CPU."
            )
        lacks = f"{self.name} lacks {', '.join(self.missing)}."
        return f"{lacks} Update the graphics driver, or choose another device."


@dataclass
class Adapter:
    handle: Handle
    report: DeviceReport
    limits: Any  # VkPhysicalDeviceLimits
    queue_family: int = -1
    timestamp_bits: int = 0
    max_allocation: int = 0
    fixes_subgroup_size: bool = False
    extensions: list[str] = field(default_factory=list)  # the optional ones that we use

    @property
    def profile(self) -> Profile:
        return profile_of(self.report.kind)

    def heaps(self) -> Heaps:
        with_host, has_budget = self.profile.shares_host_memory, BUDGET_EXTENSION in self.extensions
        return Heaps(self.handle, with_host=with_host, has_budget=has_budget)


def validates() -> bool:
    return os.environ.get("MESHLET_VALIDATION", "") not in ("", "0")


@contextmanager
def open_instance() -> Iterator[Handle]:
    if sys.platform == "darwin":
        raise UnsupportedError(
            "macOS is not supported: its Vulkan layer, MoltenVK, has no 64-bit atomics."
        )
    application = new("VkApplicationInfo", pEngineName="Meshlet Renderer", apiVersion=VULKAN_1_3)
    info = new("VkInstanceCreateInfo", pApplicationInfo=application, **_validation())
    made = vk.ffi.new("VkInstance*")
    result = vk.vkCreateInstance(info, vk.ffi.NULL, made)
    if result == vk.VK_ERROR_LAYER_NOT_PRESENT:
        raise UnsupportedError("MESHLET_VALIDATION is set, but the validation layers are missing.")
    if result < 0:
        raise UnsupportedError(
            "No Vulkan driver was found. Install your graphics card's current driver, "
            "or Mesa's lavapipe to render on the CPU."
        )
    with ExitStack() as stack:
        if _first_instance:
            stack.callback(vk.vkDestroyInstance, made[0], vk.ffi.NULL)
        else:
            _first_instance.append(made[0])
        if validates():
            stack.enter_context(_messenger(made[0]))
        yield made[0]


def _validation() -> dict[str, Any]:
    if not validates():
        return {}
    return {
        "pNext": new(
            "VkValidationFeaturesEXT",
            enabledValidationFeatureCount=1,
            pEnabledValidationFeatures=[
                vk.VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT
            ],
        ),
        "enabledLayerCount": 1,
        "ppEnabledLayerNames": ["VK_LAYER_KHRONOS_validation"],
        "enabledExtensionCount": 1,
        "ppEnabledExtensionNames": ["VK_EXT_debug_utils"],
    }


@contextmanager
def _messenger(instance: Handle) -> Iterator[None]:
    def record(_severity: int, _kind: int, data: Handle, _user: Handle) -> int:
        validation_messages.append(text(data.pMessage))
        print(validation_messages[-1], file=sys.stderr)
        return 0

    info = new(
        "VkDebugUtilsMessengerCreateInfoEXT",
        messageSeverity=vk.VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT
        | vk.VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        messageType=vk.VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
        pfnUserCallback=vk.ffi.callback("PFN_vkDebugUtilsMessengerCallbackEXT", record),
    )
    make = extension_function(instance, "vkCreateDebugUtilsMessengerEXT")
    messenger = create("VkDebugUtilsMessengerEXT", make, instance, info)
    try:
        yield
    finally:
        destroy = extension_function(instance, "vkDestroyDebugUtilsMessengerEXT")
        destroy(instance, messenger, vk.ffi.NULL)


def list_adapters(instance: Handle) -> list[Adapter]:
    """Every device, the likely fastest first."""
    count = vk.ffi.new("uint32_t*")
    found = vk.vkEnumeratePhysicalDevices(instance, count, vk.ffi.NULL)
    if found == vk.VK_ERROR_INITIALIZATION_FAILED:  # there are drivers, but none for this machine
        return []
    handles = enumerate_all("VkPhysicalDevice", vk.vkEnumeratePhysicalDevices, instance)
    adapters = [_examine(handle) for handle in handles]
    return sorted(adapters, key=lambda adapter: _PREFERENCE.index(adapter.report.kind))


def _examine(handle: Handle) -> Adapter:
    basics = new("VkPhysicalDeviceProperties")
    vk.vkGetPhysicalDeviceProperties(handle, basics)
    report = DeviceReport(
        text(basics.deviceName), _KINDS[basics.deviceType], vendor=basics.vendorID
    )
    adapter = Adapter(handle, report, vk.ffi.new("VkPhysicalDeviceLimits*", basics.limits))
    if basics.apiVersion < VULKAN_1_3:
        report.missing.append("Vulkan 1.3")
        return adapter
    _read_properties(adapter)
    _read_features(adapter)
    report.missing += _lacking_limits(adapter.limits)

    families = enumerate_all(
        "VkQueueFamilyProperties", vk.vkGetPhysicalDeviceQueueFamilyProperties, handle
    )
    both = vk.VK_QUEUE_GRAPHICS_BIT | vk.VK_QUEUE_COMPUTE_BIT
    suitable = [index for index, family in enumerate(families) if family.queueFlags & both == both]
    if suitable:
        adapter.queue_family = suitable[0]
        adapter.timestamp_bits = families[suitable[0]].timestampValidBits
    else:
        report.missing.append("a graphics and compute queue")

    report.memory_bytes = adapter.heaps().size
    return adapter


def _lacking_limits(limits: Any) -> list[str]:
    """Those of our needs that go past what Vulkan 1.3 promises, and that this device misses."""
    frame = min(limits.maxFramebufferWidth, limits.maxFramebufferHeight)
    threads = min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0])
    needs = (
        ("{} bits of sub-pixel precision", constant("SUBPIXEL_BITS"), limits.subPixelPrecisionBits),
        ("viewports of {:,} pixels", constant("GUARD_SIZE"), min(limits.maxViewportDimensions)),
        ("frames of {:,} pixels", constant("MAX_FRAME"), frame),
        ("workgroups of {} threads", _GROUP_THREADS, threads),
    )
    return [label.format(needed) for label, needed, offered in needs if offered < needed]


def _read_properties(adapter: Adapter) -> None:
    v13 = new("VkPhysicalDeviceVulkan13Properties")
    v12 = new("VkPhysicalDeviceVulkan12Properties", pNext=v13)
    v11 = new("VkPhysicalDeviceVulkan11Properties", pNext=v12)
    v10 = new("VkPhysicalDeviceProperties2", pNext=v11)
    vk.vkGetPhysicalDeviceProperties2(adapter.handle, v10)
    report = adapter.report
    report.driver = f"{text(v12.driverName)} {text(v12.driverInfo)}"
    report.identity = bytes(v11.deviceLUID if v11.deviceLUIDValid else v11.deviceUUID).hex()
    report.max_textures = min(
        v12.maxPerStageDescriptorUpdateAfterBindSamplers,
        v12.maxPerStageDescriptorUpdateAfterBindSampledImages,
        1 << 16,
    )
    adapter.max_allocation = min(v11.maxMemoryAllocationSize, v13.maxBufferSize)
    adapter.fixes_subgroup_size = bool(
        v13.requiredSubgroupSizeStages & vk.VK_SHADER_STAGE_COMPUTE_BIT
    )
    # Intel's lanes share a fixed number of registers, and the kernels spill at all but the fewest.
    wanted = 0 if v10.properties.vendorID == INTEL else 32
    nearest = min(max(wanted, v13.minSubgroupSize), v13.maxSubgroupSize)
    report.subgroup_size = nearest if adapter.fixes_subgroup_size else v11.subgroupSize
    if not adapter.fixes_subgroup_size and v13.minSubgroupSize != v13.maxSubgroupSize:
        report.missing.append("a fixed subgroup size in compute shaders")
    if report.subgroup_size > _MAX_SUBGROUP:
        report.missing.append(f"subgroups of at most {_MAX_SUBGROUP} lanes")
    report.missing += [
        f"subgroup {name} operations"
        for name, bit in _SUBGROUP_OPERATIONS.items()
        if not v11.subgroupSupportedOperations & bit
    ]


def _read_features(adapter: Adapter) -> None:
    extensions = enumerate_all(
        "VkExtensionProperties",
        vk.vkEnumerateDeviceExtensionProperties,
        adapter.handle,
        vk.ffi.NULL,
    )
    mesh = new("VkPhysicalDeviceMeshShaderFeaturesEXT")
    offered = {text(extension.extensionName) for extension in extensions}
    has_mesh = MESH_EXTENSION in offered
    v13 = new("VkPhysicalDeviceVulkan13Features", pNext=mesh if has_mesh else vk.ffi.NULL)
    v12 = new("VkPhysicalDeviceVulkan12Features", pNext=v13)
    v10 = new("VkPhysicalDeviceFeatures2", pNext=v12)
    vk.vkGetPhysicalDeviceFeatures2(adapter.handle, v10)
    for found, names in zip((v10.features, v12, v13), REQUIRED_FEATURES.values(), strict=True):
        adapter.report.missing += [name for name in names if not getattr(found, name)]
    adapter.report.mesh_shaders = bool(mesh.meshShader and mesh.taskShader)
    optional = [BUDGET_EXTENSION, RECONVERGENCE_EXTENSION]
    optional += [MESH_EXTENSION] * adapter.report.mesh_shaders
    # A device that has these extensions must have the features of theirs that we use.
    adapter.report.ray_tracing = offered.issuperset(RAY_TRACING_EXTENSIONS)
    optional += RAY_TRACING_EXTENSIONS * adapter.report.ray_tracing
    adapter.extensions = [name for name in optional if name in offered]
    adapter.report.anisotropy = bool(v10.features.samplerAnisotropy)
