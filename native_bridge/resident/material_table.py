"""A scene's materials on the device: see shaders/include/nodes/bytecode.glsl."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..layout import constant, struct
from ..materials.model import Image, Material, Program, Texture
from ..materials.variants import ALPHA_CONSTANTS, constants_for
from ..scene.lights import Light
from ..scene.model import Instances, Scene
from ..vulkan.device import Device, Scratch
from ..vulkan.memory import Closing
from .texture_set import TextureSet
from .textures import is_anisotropic

FIRST_TILE = 1001
_HEADER_BYTES, _RECORD_BYTES = constant("MATERIAL_HEADER_BYTES"), constant("MATERIAL_RECORD_BYTES")


class MaterialTable(Closing):
    def __init__(self, device: Device, spares_textures: bool = False) -> None:
        self._buffers = Scratch(device)
        self.textures = TextureSet(device, spares_textures)
        self._anisotropic = is_anisotropic(device)
        self._materials: list[Material] = []
        self._instance_attributes = 0
        self._sources: tuple[list[Material], Material, list[Material]] | None = None
        self._lamp_records: dict[Material | None, int] = {}
        self._medium_records: dict[Material, int] = {}
        self._attribute_names: list[str] = []
        self._columns: tuple[NDArray[np.float32] | None, ...] = ()
        self.address = 0
        self.constants: dict[str, int] = {}
        self.alpha_constants: dict[str, int] = {}  # all that materialOpacity needs

    def update(self, scene: Scene) -> None:
        """Uploads what changed. Materials are compared by identity."""
        lamps = list(dict.fromkeys(it.emission for it in scene.lights if it.emission))
        if self._sources == (scene.materials, scene.world, lamps) and all(
            scene.instances.attributes.get(name) is column
            for name, column in zip(self._attribute_names, self._columns, strict=True)
        ):
            return
        self._sources = None
        materials = [scene.world, *scene.materials, *lamps]
        first_lamp = len(materials) - len(lamps)
        self._lamp_records = {lamp: number for number, lamp in enumerate(lamps, first_lamp)}
        media = list(dict.fromkeys(it for material in materials for it in material.media))
        self._medium_records = {it: number for number, it in enumerate(media, len(materials))}
        self.textures.hold(
            scene.materials,
            [scene.world, *lamps, *media],
            lambda: sum(geometry.nbytes for geometry in scene.geometries),
        )
        self._upload([*materials, *media], self._upload_attributes(materials, scene.instances))
        programs = [material.program for material in materials]
        self.constants = constants_for(
            programs[0],
            programs[1:first_lamp],
            programs[first_lamp:],
            self._anisotropic,
            [it.program for it in media],
        )
        self.alpha_constants = {name: self.constants[name] for name in ALPHA_CONSTANTS}
        self._sources = scene.materials, scene.world, lamps

    def hold_only(self, material: Material) -> None:
        """In place of a scene's, one program that takes its inputs as a lamp's does."""
        self.textures.hold([], [material], int)
        self._upload([material], 0)
        self.constants = constants_for(Program(), [], [material.program], self._anisotropic)

    def medium_record(self, medium: Material) -> int:
        return self._medium_records[medium]

    def lamp_record(self, light: Light) -> int:
        """For evaluateLamp. It is 0 where the lamp has no program."""
        return self._lamp_records.get(light.emission, 0)

    def write(self) -> None:
        """Writes the table, or writes it again at the same address for a change to `textures`."""
        header = np.zeros(1, struct("MaterialHeader"))
        header["instanceAttributes"] = self._instance_attributes
        pack = partial(self._pack, header, self._materials)
        self.address = self._buffers.mirror("table", (header,), pack).address

    def close(self) -> None:
        self._sources, self._materials = None, []
        self.textures.close()
        self._buffers.close()

    def _upload(self, materials: list[Material], instance_attributes: int) -> None:
        self._materials, self._instance_attributes = materials, instance_attributes
        self.write()

    def _upload_attributes(self, materials: list[Material], instances: Instances) -> int:
        names = sorted({name for material in materials for name in material.instance_attributes})
        self._attribute_names = names
        before = sum(column is not None for column in self._columns)
        self._columns = tuple(instances.attributes.get(name) for name in names)
        present = tuple(column for column in self._columns if column is not None)
        if len(present) != before:
            self._buffers.drop("attributes")
        if not present:
            return 0
        return self._buffers.mirror(
            "attributes", present, lambda: np.concatenate(present, dtype=np.float32)
        ).address

    def _pack(self, header: NDArray[np.void], materials: list[Material]) -> NDArray[np.uint8]:
        records = np.zeros((len(materials), _RECORD_BYTES), np.uint8)
        joined = b"".join(material.program.record.tobytes() for material in materials)
        packed = np.frombuffer(joined, struct("MaterialRecord")).copy()
        packed["passIndex"] = [material.pass_index for material in materials]
        blobs: list[bytes] = []
        end = _HEADER_BYTES + records.nbytes
        for index, material in enumerate(materials):
            if len(material.program.code) or len(material.program.tables):
                code, data = self._link(material.program)
                packed["code"][index], packed["data"][index] = end // 4, (end + len(code)) // 4
                if cutout := material.program.cutout:
                    packed["cutout"]["texture"][index] = (end + len(code) + len(data)) // 4
                    data += self._entries(cutout)
                blobs += code, data
                end += len(code) + len(data)
        records[:, : packed.itemsize] = packed.view(np.uint8).reshape(len(materials), -1)
        return np.frombuffer(b"".join([header.tobytes(), records.tobytes(), *blobs]), np.uint8)

    def _link(self, program: Program) -> tuple[bytes, bytes]:
        """A program's code and data, with this device's slots and columns filled in."""
        code, data = program.code.copy(), program.tables.tobytes()
        columns = zip(self._attribute_names, self._columns, strict=True)
        present = [name for name, column in columns if column is not None]
        for index, target in program.links:
            if isinstance(target, Texture):
                code["immediate"][index] = len(data) // 4
                data += self._entries(target)
            else:
                known = target in present
                code["immediate"][index] = present.index(target) if known else constant("NONE")
        return code.tobytes(), data

    def _entries(self, texture: Texture) -> bytes:
        if isinstance(texture.image, Image):
            return np.array(self._entry(texture, texture.image), struct("Texture")).tobytes()
        tiles = {number - FIRST_TILE: self._entry(texture, tile) for number, tile in texture.image}
        count, missing = max(tiles) + 1, (constant("NONE"), 0, (0, 0), (0, 0))
        head = (count, constant("TEXTURE_TILED"), (0, 0), (0, 0))
        entries = [head, *(tiles.get(index, missing) for index in range(count))]
        return np.array(entries, struct("Texture")).tobytes()

    def _entry(self, texture: Texture, image: Image) -> tuple[Any, ...]:
        flags = (
            image.srgb * constant("TEXTURE_SRGB")
            | (texture.unpremultiply and image.premultiplied) * constant("TEXTURE_UNPREMULTIPLY")
            | (texture.interpolation == "Cubic") * constant("TEXTURE_CUBIC")
            | (texture.exact and texture.interpolation == "Linear") * constant("TEXTURE_EXACT")
        )
        slot, size, counters = self.textures.entry(texture, image)
        return slot, flags, size, (counters & 0xFFFFFFFF, counters >> 32)
