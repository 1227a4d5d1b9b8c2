"""How a frame is drawn."""

from dataclasses import dataclass, field
from typing import Literal

from .camera import Camera
from .solid import Edges, Solid

Raster = Literal["AUTO", "SOFTWARE", "HARDWARE"]
OcclusionMode = Literal["OFF", "ID_PREPASS", "TWO_PASS"]
HardwarePath = Literal["AUTO", "MESH_SHADER", "VERTEX_PULLING"]
TracerChoice = Literal["AUTO", "COMPUTE", "HARDWARE"]
View = Literal[
    "SHADED", "MESHLET", "TRIANGLE", "INSTANCE", "RASTER",
    "OVERDRAW", "DEPTH", "NORMAL", "LAYERS", "LOD", "SOLID",
]  # fmt: skip
Pass = Literal[
    "DEPTH", "MIST", "NORMAL", "POSITION", "VECTOR",
    "DIFFUSE_COLOR", "EMISSION", "AO", "OBJECT_INDEX", "MATERIAL_INDEX",
    "OBJECT_MATTE", "MATERIAL_MATTE", "ASSET_MATTE", "UV", "ENVIRONMENT", "AOVS",
    "DIFFUSE_DIRECT", "DIFFUSE_INDIRECT", "GLOSSY_DIRECT", "GLOSSY_INDIRECT", "GLOSSY_COLOR",
    "TRANSMISSION_DIRECT", "TRANSMISSION_INDIRECT", "TRANSMISSION_COLOR", "VOLUME_DIRECT",
    "SHADOW_CATCHER",
]  # fmt: skip
LIGHT_PASSES: tuple[Pass, ...] = (  # in the order of light_passes.glsl
    "DIFFUSE_DIRECT", "DIFFUSE_INDIRECT", "GLOSSY_DIRECT", "GLOSSY_INDIRECT",
    "TRANSMISSION_DIRECT", "TRANSMISSION_INDIRECT",
)  # fmt: skip


@dataclass(frozen=True)
class Mist:
    start: float = 5.0
    depth: float = 25.0
    falloff: Literal["QUADRATIC", "LINEAR", "INVERSE_QUADRATIC"] = "QUADRATIC"


@dataclass(frozen=True)
class Settings:
    samples: int = 1  # the first is at pixel centres
    filter_width: float = 1.5  # pixels
    transparent_film: bool = False
    exposure: float = 1.0  # a factor on the picture's light
    view: View = "SHADED"
    solid: Solid = field(default_factory=Solid)  # the look of the SOLID view
    edges: Edges = field(default_factory=Edges)
    is_draft: bool = False  # a viewport's picture while things move: speed comes before exactness
    repeats: bool = False  # more frames follow, so it is worth holding memory for their speed

    raster: Raster = "AUTO"
    hardware_path: HardwarePath = "AUTO"
    software_limit: int = 0  # AUTO's largest box for compute, in pixels; 0 is the calibrated one
    tracer: TracerChoice = "AUTO"

    use_culling: bool = True
    occlusion: OcclusionMode = "TWO_PASS"
    prepass_divisor: int = 1  # 1, 2 or 4: ID_PREPASS at full, half or quarter resolution
    min_size: float = 0.0  # drops what is under this many pixels across; 0 is lossless
    frozen_camera: Camera | None = None  # culls for this camera, not the one that draws
    lod_error: float = 0.0  # pixels; 0 is full detail
    ranks_objects: bool = False  # counts each object's triangles, for Renderer.costliest

    layers: int = 8
    max_peels: int = 0  # k+-buffer passes at most; 0 goes on until the rest cannot be seen
    xray_alpha: float = 1.0  # below 1, every surface is translucent

    use_shadows: bool = True
    use_ambient_occlusion: bool = True
    bounces: int = 4  # 0 is direct light
    volume_bounces: int = 0  # 0 scatters light once
    use_denoising: bool = True
    use_depth_of_field: bool = True
    has_motion_blur: bool = False  # `motion` of the camera and the instances spans a sample's time
    smears_motion: bool = False  # the samples are too few for their copies to merge
    studio_light: bool = False  # lights that follow the camera, in place of the scene's

    passes: tuple[Pass, ...] = ()
    alpha_threshold: float = 0.5  # depth, normal and the like see through what is less opaque
    mist: Mist = Mist()
    aovs: tuple[tuple[str, str], ...] = ()  # COLOR or VALUE, and a name; four channels of AOVS each
    matte_slots: int = 10  # pairs of ID and coverage that a pixel of a matte holds
    occlusion_distance: float = 10.0  # of the AO pass

    @property
    def splits_light(self) -> bool:
        return any(name in LIGHT_PASSES for name in self.passes)

    @property
    def uses_rays(self) -> bool:
        return self.view == "SHADED" and (self.use_shadows or self.use_ambient_occlusion)
