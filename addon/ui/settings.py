"""`scene.meshlet`. Files store each property's name and each enum item's number: change neither."""

import math
from typing import TYPE_CHECKING

import bpy
from bpy.props import (
    BoolProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    PointerProperty,
)

if TYPE_CHECKING:
    from ...native_bridge.scene.settings import Settings

_RASTER = (
    ("AUTO", "Hybrid", "Small triangles in compute shaders, the rest in hardware", 0),
    ("SOFTWARE", "Software", "Compute shaders for all but triangles that need clipping", 1),
    ("HARDWARE", "Hardware", "The device's rasterizer for every triangle", 2),
)
_HARDWARE_PATH = (
    ("AUTO", "Automatic", "Whichever measured faster on this device", 0),
    ("MESH_SHADER", "Mesh Shaders", "Task and mesh shaders, where the device has them", 1),
    ("VERTEX_PULLING", "Vertex Pulling", "A vertex shader that reads the meshlets", 2),
)
_TRACER = (
    ("AUTO", "Automatic", "Whichever measured faster on this device", 0),
    ("COMPUTE", "Compute", "The renderer's own trees, which run on every device", 1),
    ("HARDWARE", "Hardware", "The driver's ray tracing, where it works and the scene fits", 2),
)
_OCCLUSION = (
    ("OFF", "Off", "Draw hidden geometry too", 0),
    ("ID_PREPASS", "ID Prepass", "Draw IDs first, then only what they show", 1),
    ("TWO_PASS", "Two Pass", "Draw what was last seen, then test the rest against it. Exact", 2),
)
_PREPASS_RESOLUTION = (  # the number is the divisor
    ("FULL", "Full", "Loses nothing", 1),
    ("HALF", "Half", "Faster, but may lose thin objects", 2),
    ("QUARTER", "Quarter", "Fastest, but may lose small objects", 4),
)
_VIEW = (
    ("SHADED", "Shaded", "The lit picture", 0),
    ("SOLID", "Solid", "Solid mode's look, from its own settings", 10),
    ("MESHLET", "Meshlets", "A color for each meshlet", 1),
    ("TRIANGLE", "Triangles", "A color for each triangle", 2),
    ("INSTANCE", "Instances", "A color for each instance", 3),
    ("RASTER", "Software / Hardware", "Which rasterizer drew each pixel", 4),
    ("OVERDRAW", "Overdraw", "How often each pixel was drawn", 5),
    ("DEPTH", "Depth", "Distance from the camera", 6),
    ("NORMAL", "Normals", "Shading normals", 7),
    ("LAYERS", "Translucent Layers", "How many translucent surfaces cover each pixel", 8),
    ("LOD", "Level of Detail", "A color for each level of the hierarchy", 9),
)
_CAP_STYLE = (
    ("OWN", "Own Color", "Each part's own color or material", 0),
    ("COLOR", "Filled", "One color for all parts, with a heavy outline", 1),
    ("HATCH", "Hatched", "Lines in another direction for each neighboring part", 2),
)

# Scenes whose culling is frozen. Kept out of the file, which would open with geometry missing.
_frozen: set[int] = set()


def thaw_culling() -> None:
    _frozen.clear()


def _is_frozen(self: "MeshletSettings") -> bool:
    return self.id_data.original.session_uid in _frozen


def _set_frozen(self: "MeshletSettings", frozen: bool) -> None:
    (_frozen.add if frozen else _frozen.discard)(self.id_data.original.session_uid)


def _redraw(self: "MeshletSettings", _context: bpy.types.Context) -> None:
    """Blender tells the viewports of a change made in the interface, but not of a script's."""
    self.id_data.update_tag()


class MeshletSettings(bpy.types.PropertyGroup):
    samples: IntProperty(
        name="Render Samples",
        description="Samples a pixel, for smooth edges, soft shadows and depth of field. "
        "1 samples pixel centers",
        default=8,
        min=1,
        soft_max=256,
        max=4096,
    )
    viewport_samples: IntProperty(
        name="Viewport Samples",
        description="Samples a pixel that the viewport gathers while the view is still",
        default=8,
        min=1,
        soft_max=256,
        max=4096,
    )
    view: EnumProperty(
        name="View",
        description="The lit picture, Solid mode's look, or a debug view",
        items=_VIEW,
        default="SHADED",
    )
    section: PointerProperty(
        name="Section",
        description="Only what lies in this object's local cube, from -1 to 1, is drawn",
        type=bpy.types.Object,
    )
    cap_style: EnumProperty(
        name="Caps", description="How a section fills what it cuts", items=_CAP_STYLE, default="OWN"
    )
    cap_color: FloatVectorProperty(
        name="Cap Color",
        description="The color of filled caps, and of hatching",
        subtype="COLOR",
        min=0.0,
        max=1.0,
    )

    show_silhouettes: BoolProperty(
        name="Silhouettes", description="Draw a line where a surface ends, or passes behind another"
    )
    show_creases: BoolProperty(name="Creases", description="Draw a line along sharp folds")
    crease_angle: FloatProperty(
        name="Crease Angle",
        description="The least angle between two faces that counts as a crease",
        subtype="ANGLE",
        default=math.radians(30),
        min=math.radians(1),
        max=math.pi,
    )
    show_wires: BoolProperty(
        name="Wires",
        description="Draw the meshes' own edges, as the Wireframe overlay does, in renders too",
    )
    line_width: FloatProperty(
        name="Line Width",
        description="Of silhouettes, creases, wires and cuts, in pixels at 1080p. "
        "Lines grow with the picture",
        default=1.0,
        min=0.1,
        soft_max=4.0,
        max=8.0,
    )

    depth_shading: FloatProperty(
        name="Depth Shading",
        description="How strongly the Solid view shades the slopes and steps of point clouds",
        default=1.0,
        min=0.0,
        soft_max=4.0,
        max=16.0,
    )

    raster: EnumProperty(
        name="Rasterizer",
        description="What draws the triangles. It changes the speed, never the picture",
        items=_RASTER,
        default="AUTO",
    )
    hardware_path: EnumProperty(
        name="Hardware Path",
        description="How meshlets reach the hardware rasterizer",
        items=_HARDWARE_PATH,
        default="AUTO",
    )
    tracer: EnumProperty(
        name="Ray Tracer",
        description="What traces the rays. It changes the speed and the noise, and nothing else",
        items=_TRACER,
        default="AUTO",
    )
    software_limit: IntProperty(
        name="Software Limit",
        description="The largest triangle box that the hybrid draws in compute. "
        "0 takes the size measured on this device",
        subtype="PIXEL",
        min=0,
        soft_max=4096,
    )

    use_culling: BoolProperty(
        name="Culling", description="Skip instances and meshlets that cannot be seen", default=True
    )
    occlusion: EnumProperty(
        name="Occlusion",
        description="How geometry hidden behind other geometry is found",
        items=_OCCLUSION,
        default="TWO_PASS",
    )
    prepass_resolution: EnumProperty(
        name="Prepass Resolution",
        description="The size of the ID prepass against the picture's",
        items=_PREPASS_RESOLUTION,
        default="FULL",
    )
    min_size: FloatProperty(
        name="Minimum Size",
        description="Drop what is under this many pixels across, which thins foliage. "
        "0 loses nothing",
        subtype="PIXEL",
        min=0.0,
        soft_max=8.0,
    )
    freeze_culling: BoolProperty(
        name="Freeze Culling",
        description="Keep culling for the present view, and fly round to see what was dropped. "
        "Viewport only, and not saved",
        options=set(),
        get=_is_frozen,
        set=_set_frozen,
    )

    lod_error: FloatProperty(
        name="Render Error",
        description="How far simplified surfaces may stray in a final render. 0 is full detail",
        subtype="PIXEL",
        min=0.0,
        soft_max=8.0,
    )
    viewport_lod_error: FloatProperty(
        name="Viewport Error",
        description="How far simplified surfaces may stray while the view moves. 0 is full detail",
        subtype="PIXEL",
        default=1.0,
        min=0.0,
        soft_max=8.0,
    )

    layers: IntProperty(
        name="Layers",
        description="Translucent surfaces kept for each pixel in one pass. "
        "More take more memory and fewer passes",
        default=8,
        min=1,
        max=32,
    )
    max_peels: IntProperty(
        name="Maximum Passes",
        description="Stop after this many translucent passes. 0 goes on until the picture is exact",
        min=0,
        soft_max=16,
    )
    xray_alpha: FloatProperty(
        name="X-Ray Alpha",
        description="Below 1, every surface is translucent",
        subtype="FACTOR",
        default=1.0,
        min=0.0,
        max=1.0,
    )

    use_shadows: BoolProperty(name="Shadows", description="Lights cast shadows", default=True)
    use_ambient_occlusion: BoolProperty(
        name="Ambient Occlusion",
        description="Nearby surfaces block the world's light",
        default=True,
    )
    bounces: IntProperty(
        name="Bounces",
        description="Times that light bounces between surfaces. 0 is direct light",
        default=4,
        min=0,
        max=32,
    )
    volume_bounces: IntProperty(
        name="Volume Bounces",
        description="Times that light scatters again in fog. Clouds need several to look white",
        min=0,
        max=64,
    )
    use_denoising: BoolProperty(
        name="Denoise", description="Remove the noise of traced light", default=True
    )
    use_depth_of_field: BoolProperty(
        name="Depth of Field", description="Use the camera's depth of field", default=True
    )

    use_hover: BoolProperty(
        name="Highlight Under Cursor",
        description="Tint the object that a click in the viewport would select",
        default=True,
    )
    use_fast_overlays: BoolProperty(
        name="Fast Overlays",
        description="In heavy scenes, keep Blender from drawing every mesh again for its overlays",
        default=True,
    )


for _property in MeshletSettings.__annotations__.values():
    _property.keywords["update"] = _redraw


def read_settings(
    scene: bpy.types.Scene, viewport: bool, space: bpy.types.SpaceView3D | None = None
) -> "Settings":
    """Callers add the passes, mist, studio light and frozen camera.

    The Solid settings are those of `space`, or without one the scene's.
    """
    from ...native_bridge.scene.settings import Settings
    from .solid_settings import with_solid_settings

    own = scene.meshlet
    divisors = {item[0]: item[3] for item in _PREPASS_RESOLUTION}
    settings = Settings(
        samples=own.viewport_samples if viewport else own.samples,
        filter_width=scene.render.filter_size,
        transparent_film=scene.render.film_transparent,
        # `cycles` is absent while that is disabled.
        exposure=scene.cycles.film_exposure if hasattr(scene, "cycles") else 1.0,
        view=own.view,
        repeats=scene.render.use_persistent_data and not viewport,
        raster=own.raster,
        hardware_path=own.hardware_path,
        tracer=own.tracer,
        software_limit=own.software_limit,
        use_culling=own.use_culling,
        occlusion=own.occlusion,
        prepass_divisor=divisors[own.prepass_resolution],
        min_size=own.min_size,
        lod_error=own.viewport_lod_error if viewport else own.lod_error,
        layers=own.layers,
        max_peels=own.max_peels,
        xray_alpha=own.xray_alpha,
        use_shadows=own.use_shadows,
        use_ambient_occlusion=own.use_ambient_occlusion,
        bounces=own.bounces,
        volume_bounces=own.volume_bounces,
        use_denoising=own.use_denoising,
        occlusion_distance=scene.world.light_settings.distance if scene.world else 10.0,
        use_depth_of_field=own.use_depth_of_field,
    )
    return with_solid_settings(settings, scene, space)
