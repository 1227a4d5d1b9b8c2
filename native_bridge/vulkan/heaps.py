"""The device's heaps: which one an allocation takes, and how much of them the driver grants us."""

from typing import Literal

from .api import Handle, new, vk

Kind = Literal["device", "mapped", "upload", "readback"]

BUDGET_EXTENSION = "VK_EXT_memory_budget"
# Even beside a program that has filled the card. The system then moves some of its memory out.
_LEAST_GRANT = 512 << 20


class Heaps:
    def __init__(self, physical_device: Handle, *, with_host: bool, has_budget: bool) -> None:
        """`with_host` lets "device" memory go on into the host's heap.

        An integrated GPU reads both equally fast, and its own heap may be as small as 256 MB.
        """
        self._physical_device, self._has_budget = physical_device, has_budget
        properties = new("VkPhysicalDeviceMemoryProperties2")
        vk.vkGetPhysicalDeviceMemoryProperties2(physical_device, properties)
        memory = properties.memoryProperties
        types = memory.memoryTypes[0 : memory.memoryTypeCount]
        heaps = memory.memoryHeaps[0 : memory.memoryHeapCount]
        self._types = [(int(it.propertyFlags), int(it.heapIndex)) for it in types]
        self._sizes = [int(heap.size) for heap in heaps]
        self._held = [0] * len(self._sizes)
        self._grants = self._sizes.copy()
        # Any smaller local heap is the window of the large one that the host can map.
        largest: dict[bool, int] = {}
        for index in sorted(range(len(self._sizes)), key=self._sizes.__getitem__):
            largest[bool(heaps[index].flags & vk.VK_MEMORY_HEAP_DEVICE_LOCAL_BIT)] = index
        self._ours = [heap for is_local, heap in largest.items() if is_local or with_host]
        self.size = sum(self._sizes[heap] for heap in self._ours)

    def granted(self) -> int:
        """What we may hold in all, now. Blender and other programs use the card too."""
        if self._has_budget:
            found = new("VkPhysicalDeviceMemoryBudgetPropertiesEXT")
            properties = new("VkPhysicalDeviceMemoryProperties2", pNext=found)
            vk.vkGetPhysicalDeviceMemoryProperties2(self._physical_device, properties)
            for heap in self._ours:
                others = max(found.heapUsage[heap] - self._held[heap], 0)
                self._grants[heap] = max(found.heapBudget[heap] - others, 0)
        granted = sum(self._grants[heap] for heap in self._ours)
        return min(max(granted, _LEAST_GRANT), self.size)

    def types(self, allowed: int, kind: Kind, size: int, *, unified: bool) -> list[int]:
        """The memory types to try, in order. `unified` asks for device memory that is mapped."""
        local = vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
        host = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
        choices = {
            "device": [local | host] if unified else [local, 0],
            "mapped": [local | host, host],
            "upload": [host],
            "readback": [host | vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT, host],
        }[kind]
        # Vulkan lists a type before those that add flags to it, and orders no others. So mapped
        # video memory may come first, which is scarce and which the budget does not count.
        first_of_heap: dict[int, int] = {}
        for wanted in choices:
            for unwanted in local & ~wanted, 0:
                for index, (flags, heap) in enumerate(self._types):
                    if allowed >> index & 1 and flags & (wanted | unwanted) == wanted:
                        first_of_heap.setdefault(heap, index)
        heaps = list(first_of_heap)
        counted = [heap for heap in heaps if heap in self._ours and kind == "device"]
        # A driver may not refuse memory in a full heap, and swap it instead.
        counted.sort(key=lambda heap: self._held[heap] + size > self._grants[heap])
        return [first_of_heap[heap] for heap in counted or heaps[:1]]

    def count(self, memory_type: int, size: int) -> None:
        """Notes memory that was allocated or, with a negative size, freed."""
        self._held[self._types[memory_type][1]] += size
