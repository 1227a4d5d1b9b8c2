"""Every supported node in each of its modes. Each function yields (name, value to show)."""

from importlib.util import find_spec
from itertools import product

import bpy
import numpy as np
from node_trees import group, image, modes, node

UV = node("TexCoord")["UV"]


def _slope(scale, offset, rotation=(0.4, 0.7, 0.3)):
    return node("Mapping", UV, offset, rotation, (scale, scale, scale))


# Inputs that vary over a tile, so that nothing folds
VECTORS = [
    _slope(2.1, (-0.93, -1.21, 0.37)),
    _slope(1.3, (0.31, -0.83, -0.52), (1.1, -0.4, 2.0)),
    _slope(0.9, (-0.2, 0.45, -0.7), (2.3, 0.9, -1.0)),
]
NUMBERS = [node("SeparateXYZ", vector)[axis] for axis, vector in enumerate(VECTORS)]
COLORS = [_slope(0.6, (0.23, 0.11, 0.52)), _slope(0.5, (0.61, 0.42, 0.13), (1.1, -0.4, 2.0))]
SHARE = node("SeparateXYZ", UV)["Y"]


def math():
    for mode in modes("Math", "operation"):
        yield f"Math {mode}", node("Math", *NUMBERS[:2], SHARE, operation=mode)
        for constant in (0.0, 1.0, -2.0):
            yield f"Math {mode} {constant}", node("Math", NUMBERS[0], constant, operation=mode)
    yield "Math clamped", node("Math", *NUMBERS, operation="SUBTRACT", use_clamp=True)
    for mode in modes("VectorMath", "operation"):
        yield f"Vector Math {mode}", node("VectorMath", *VECTORS, operation=mode)
    for mode in modes("Clamp", "clamp_type"):
        yield f"Clamp {mode}", node("Clamp", *NUMBERS, clamp_type=mode)
    for mode, clamp in product(modes("MapRange", "interpolation_type"), (False, True)):
        settings = {"interpolation_type": mode, "clamp": clamp}
        yield f"Map Range {mode} {clamp}", node("MapRange", *NUMBERS, 0.9, -0.4, 3, **settings)
        ends = (0.9, 0.1, 0.3), (-0.4, 1, 0.8), (3, 2, 5)
        yield (
            f"Map Range vector {mode} {clamp}",
            node("MapRange", *VECTORS, *ends, data_type="FLOAT_VECTOR", **settings),
        )


def vectors():
    for mode in modes("Mapping", "vector_type"):
        placement = {"Location": VECTORS[1], "Rotation": VECTORS[2], "Scale": (0.7, -1.4, 2)}
        yield f"Mapping {mode}", node("Mapping", VECTORS[0], vector_type=mode, **placement)
    for mode, invert in product(modes("VectorRotate", "rotation_type"), (False, True)):
        turn = {"Axis": VECTORS[2], "Rotation": VECTORS[2], "Angle": NUMBERS[0]}
        yield (
            f"Vector Rotate {mode} {invert}",
            node("VectorRotate", *VECTORS[:2], rotation_type=mode, invert=invert, **turn),
        )
    for axis in "XYZ":
        yield f"Separate {axis}", node("SeparateXYZ", VECTORS[0])[axis]
    yield "Combine XYZ", node("CombineXYZ", *NUMBERS)
    yield "Normal", node("Normal", VECTORS[0])["Normal"]
    yield "Normal dot", node("Normal", VECTORS[0])["Dot"]


def _stops(ramp_node):
    stops = ramp_node.color_ramp.elements
    stops[0].color, stops[1].position = (0.9, 0.1, 0.2, 0.3), 0.9
    stops.new(0.4).color = (0.1, 0.8, 0.3, 0.7)


def _bend(curves_node):
    for index, curve in enumerate(curves_node.mapping.curves):
        curve.points.new(0.3 + 0.1 * index, 0.6 - 0.1 * index)
    curves_node.mapping.update()


def colors():
    for mode in modes("Mix", "blend_type"):
        yield f"Mix {mode}", node("Mix", SHARE, *COLORS, data_type="RGBA", blend_type=mode)
        yield f"MixRGB {mode}", node("MixRGB", 1.0, *COLORS, blend_type=mode, use_clamp=True)
    for kind, factor, result in product(("FLOAT", "VECTOR", "RGBA"), (False, True), (False, True)):
        settings = {"data_type": kind, "clamp_factor": factor, "clamp_result": result}
        yield f"Mix {kind} {factor} {result}", node("Mix", NUMBERS[0], *VECTORS[1:], **settings)
    yield "Mix by axis", node("Mix", *VECTORS, data_type="VECTOR", factor_mode="NON_UNIFORM")
    yield "Hue/Saturation", node("HueSaturation", SHARE, 1.3, 0.8, 0.9, COLORS[0])
    yield "Invert", node("Invert", SHARE, COLORS[0])
    yield "Gamma", node("Gamma", VECTORS[0], 2.2)
    yield "Brightness", node("BrightContrast", COLORS[0], 0.1, SHARE)
    yield "RGB to BW", node("RGBToBW", COLORS[0])
    for mode in modes("SeparateColor", "mode"):
        yield f"Combine {mode}", node("CombineColor", SHARE, 0.7, 0.4, mode=mode)
        for channel in range(3):
            yield f"Separate {mode} {channel}", node("SeparateColor", COLORS[1], mode=mode)[channel]
    for mode, output in product(("LINEAR", "EASE", "CARDINAL", "B_SPLINE", "CONSTANT"), (0, 1)):
        ramp = node("ValToRGB", NUMBERS[0], color_ramp__interpolation=mode, setup=_stops)
        yield f"Ramp {mode} {output}", ramp[output]
    for mode in ("HSV", "HSL"):
        yield f"Ramp {mode}", node("ValToRGB", SHARE, color_ramp__color_mode=mode, setup=_stops)
    for kind, mode in product(("RGB", "Vector", "Float"), ("HORIZONTAL", "EXTRAPOLATED")):
        curves = node(f"{kind}Curve", 0.8, VECTORS[0], mapping__extend=mode, setup=_bend)
        yield f"{kind} Curves {mode}", curves


def _set_output(setting):
    return lambda made: setattr(made.outputs[0], "default_value", setting)


def structure():
    color = node("MixRGB", 0.5, *COLORS)
    yield "Value", node("Value", setup=_set_output(0.37))
    yield "RGB", node("RGB", setup=_set_output((0.1, 0.5, 0.9, 1)))
    yield "Vector", node("FunctionNodeInputVector", vector=(0.1, 0.2, 0.3))
    yield "Integer", node("FunctionNodeInputInt", integer=2)
    yield "Boolean", node("FunctionNodeInputBool", boolean=True)
    yield "colour to float", node("Math", color, 0)
    yield "vector to float", node("Math", VECTORS[0], 0)
    yield "float to colour", node("Invert", 1, NUMBERS[0])
    yield "reroute", node("NodeReroute", node("NodeReroute", color))
    yield "muted", node("Invert", 1, color, mute=True)
    yield "muted and unlinked", node("Gamma", node("TexNoise", mute=True)["Color"], 1)
    cut = node(
        "Invert", 1, color, setup=lambda it: setattr(it.inputs[1].links[0], "is_muted", True)
    )
    yield "muted link", cut
    inner = group(lambda share, tint: node("Invert", share, tint), "Float", "Color")
    outer = group(lambda tint: node("Group", 0.2, tint, node_tree=inner), "Color")
    yield "group", node("Group", SHARE, color, node_tree=inner)
    yield "nested group", node("Group", node("Group", color, node_tree=outer), node_tree=outer)
    facing = group(lambda normal: node("LayerWeight", 0.3, normal)["Fresnel"], "Vector")
    facing.interface.items_tree["Vector"].hide_value = True
    yield "group with an unlinked normal", node("Group", node_tree=facing)
    yield "muted and unlinked input", node("Invert", 1, node("Gamma", (0.2, 0.5, 0.7), mute=True))
    yield "group without a tree", node("Invert", 1, node("Group"))
    for kind in ("Float", "Int", "Bool", "Vector"):
        through = group(lambda given: given, kind)
        yield f"group socket {kind}", node("Group", VECTORS[0], node_tree=through)


def procedural():
    point = VECTORS[0]
    for output in ("Color", "Fac"):
        yield f"Checker {output}", node("TexChecker", point, *COLORS, 1.7)[output]
    yield "Checker unlinked", node("TexChecker", Scale=3.1)
    for mode in modes("TexGradient", "gradient_type"):
        yield f"Gradient {mode}", node("TexGradient", point, gradient_type=mode)
    for mode in modes("Mapping", "vector_type"):
        placement = {
            "translation": (0.2, 0.1, 0.3),
            "rotation": (0, 0.2, 0.5),
            "scale": (2, 1, 0.5),
        }
        sidebar = {f"texture_mapping__{key}": it for key, it in placement.items()}
        sidebar["texture_mapping__vector_type"] = mode
        yield f"sidebar mapping {mode}", node("TexGradient", point, **sidebar)

    for depth, distortion in (0, 0), (0, 1.4), (2, NUMBERS[1]), (5, 0), (10, 0.8):
        magic = node("TexMagic", point, 0.3, distortion, turbulence_depth=depth)
        yield f"Magic {depth} {distortion == 0}", magic["Fac" if depth == 2 else "Color"]
    for size, output in product(modes("TexGabor", "gabor_type"), ("Value", "Phase", "Intensity")):
        waves = {"Scale": 0.6, "Frequency": 0.7, "Anisotropy": 0.4 + 0.6 * (output == "Value")}
        yield f"Gabor {size} {output}", node("TexGabor", point, gabor_type=size, **waves)[output]

    shape = {"Vector": point, "W": NUMBERS[1], "Scale": 1.3, "Roughness": 0.6, "Lacunarity": 1.7}
    for size in modes("TexNoise", "noise_dimensions"):
        for kind, detail in product(modes("TexNoise", "noise_type"), (0, 1.6)):
            fractal = {"noise_type": kind, "Detail": detail, "Offset": 0.6, "Gain": 1.4}
            yield (
                f"Noise {size} {kind} {detail}",
                node("TexNoise", noise_dimensions=size, **fractal, **shape),
            )
        for normalize in (False, True):
            noise = node(
                "TexNoise", noise_dimensions=size, normalize=normalize, Distortion=0.4, **shape
            )
            yield f"Noise {size} colour {normalize}", noise["Color"]

        for feature, detail in product(modes("TexVoronoi", "feature"), (0, 1.4)):
            cells = {"feature": feature, "Detail": detail, "Randomness": 0.8, "Smoothness": 0.7}
            voronoi = node(
                "TexVoronoi", voronoi_dimensions=size, normalize=detail > 0, **cells, **shape
            )
            for output in range(
                1 if "_" in feature[-8:] and "F1" not in feature else 3 + (size == "4D")
            ):
                yield f"Voronoi {size} {feature} {detail} {output}", voronoi[output]
        for metric in modes("TexVoronoi", "distance"):
            cells = {"distance": metric, "Exponent": 1.5, "normalize": True}
            yield (
                f"Voronoi {size} {metric}",
                node("TexVoronoi", voronoi_dimensions=size, **cells, **shape),
            )

    squares = node("VectorMath", point, (0.7, 0.7, 0.7), operation="SNAP")
    steps = node("VectorMath", node("VectorMath", squares, (9.5, 9.5, 9.5)), operation="FLOOR")
    for size, output in product(modes("TexWhiteNoise", "noise_dimensions"), ("Value", "Color")):
        white = node(
            "TexWhiteNoise", Vector=steps, W=node("SeparateXYZ", steps), noise_dimensions=size
        )
        yield f"White Noise {size} {output}", white[output]
    for softness, output in product((0, 0.7), ("Color", "Fac")):
        wall = {"Scale": 0.9, "Mortar_Size": 0.05, "Mortar_Smooth": softness, "Bias": 0.1}
        yield (
            f"Brick {softness} {output}",
            node("TexBrick", point, squash=0.7, squash_frequency=3, **wall)[output],
        )

    waves = {"Vector": point, "Scale": 0.15, "Distortion": 0.8, "Phase_Offset": 0.3}
    for kind in ("bands", "rings"):
        for direction in modes("TexWave", f"{kind}_direction"):
            settings = {"wave_type": kind.upper(), f"{kind}_direction": direction}
            yield f"Wave {kind} {direction}", node("TexWave", **settings, **waves)
    for profile in modes("TexWave", "wave_profile"):
        yield f"Wave {profile}", node("TexWave", wave_profile=profile, **waves)


def random_pixels(width=3, height=2, opaque=False, seed=0):
    pixels = np.random.default_rng(seed).uniform(0.25, 1, (height, width, 4))
    pixels[..., 3] = 1 if opaque else pixels[..., 3]
    return pixels


def with_alpha(name, source):
    """Cycles' colour depends on whether the alpha is used."""
    texture = node("TexImage", image=source, interpolation="Closest")
    yield name, texture
    yield f"{name} alpha", texture["Alpha"]
    yield f"{name} both", node("VectorMath", texture, texture["Alpha"], operation="SUBTRACT")


def images():
    wide = node("Mapping", UV, (-0.33, -0.41, 0), (0, 0, 0), (1.7, 1.9, 1))
    solid = image("solid", random_pixels(opaque=True))
    grey = image("grey", random_pixels(opaque=True)[..., [0, 0, 0, 3]], "Non-Color")
    for mode, wrap in product(modes("TexImage", "interpolation"), modes("TexImage", "extension")):
        settings = {"image": solid, "interpolation": mode, "extension": wrap}
        yield f"Image {mode} {wrap}", node("TexImage", wide, **settings)
    yield "Image clipped alpha", node("TexImage", wide, image=solid, extension="CLIP")["Alpha"]
    yield "Image grey", node("TexImage", image=grey)
    yield "Image none", node("TexImage")

    for space, is_float in ("sRGB", False), ("Non-Color", False), ("Non-Color", True):
        name = f"Image packed {space} {is_float}"
        yield from with_alpha(name, image(name, random_pixels(), space, is_float))
    bpy.utils.expose_bundled_modules()
    converted = ("Display P3", "ACEScg", "Rec.1886") if find_spec("PyOpenColorIO") else ()
    for space in ("Linear Rec.709", *converted):
        pixels = random_pixels(opaque=True)
        yield f"Image {space}", node("TexImage", image=image(space, pixels, space))
    bright = image("bright", random_pixels(opaque=True) * (9, 1, 3, 1), "Linear Rec.709", True)
    yield "Image above 1", node("TexImage", image=bright)
    for mode in modes("TexEnvironment", "projection"):
        yield (
            f"Environment {mode}",
            node("TexEnvironment", VECTORS[0], image=solid, projection=mode),
        )


def on_a_curved_surface():
    """For a tilted, stretched and smooth object with two UV maps, colours and properties."""
    for output in ("Generated", "Normal", "UV", "Object", "Camera", "Window", "Reflection"):
        yield f"Texture Coordinate {output}", node("TexCoord")[output]
    for output in ("Position", "Normal", "Tangent", "True Normal", "Incoming", "Backfacing"):
        yield f"Geometry {output}", node("NewGeometry")[output]
    for name in ("", "Second", "Absent"):
        yield f"UV Map {name}", node("UVMap", uv_map=name)
    for name, output in product(("", "Paint", "Absent"), ("Color", "Alpha")):
        yield f"Color Attribute {name} {output}", node("VertexColor", layer_name=name)[output]
    sources = [("GEOMETRY", name) for name in ("Paint", "weight", "Absent")]
    sources += product(("OBJECT", "INSTANCER"), ("tint", "color", "Absent"))
    for (kind, name), output in product(sources, ("Color", "Vector", "Fac", "Alpha")):
        attribute = node("Attribute", attribute_type=kind, attribute_name=name)
        yield f"Attribute {kind} {name} {output}", attribute[output]
    yield "Attribute UV", node("Attribute", attribute_name="Second")["Vector"]
    for output in ("Location", "Color", "Alpha", "Object Index", "Material Index", "Random"):
        yield f"Object Info {output}", node("ObjectInfo")[output]
    for output in range(3):
        yield f"Camera Data {output}", node("CameraData")[output]
    for output in ("Is Camera Ray", "Is Shadow Ray", "Is Diffuse Ray", "Ray Depth"):
        yield f"Light Path {output}", node("LightPath")[output]
    yield "Fresnel", node("Fresnel", 1.45)
    yield (
        "Fresnel with a normal",
        node("Fresnel", 2.5, node("VectorMath", COLORS[0], operation="NORMALIZE")),
    )
    for output, blend in product(("Fresnel", "Facing"), (0.2, 0.5, 0.8)):
        yield f"Layer Weight {output} {blend}", node("LayerWeight", blend)[output]
    for axis in "XYZ":
        yield f"Tangent {axis}", node("Tangent", axis=axis)
    yield "Tangent UV", node("Tangent", direction_type="UV_MAP")
    spaces = modes("VectorTransform", "convert_from")
    for kind, source, target in product(modes("VectorTransform", "vector_type"), spaces, spaces):
        settings = {"vector_type": kind, "convert_from": source, "convert_to": target}
        yield f"Transform {kind} {source} {target}", node("VectorTransform", VECTORS[0], **settings)

    tilt = node("MixRGB", 0.5, COLORS[0], (0.5, 0.5, 1))
    for space, strength in product(modes("NormalMap", "space"), (1, 0.4)):
        yield f"Normal Map {space} {strength}", node("NormalMap", strength, tilt, space=space)
    yield "Normal Map DirectX", node("NormalMap", 1, tilt, convention="DIRECTX")
    yield "Normal Map named", node("NormalMap", 1, tilt, uv_map="UVMap")
    solid = image("solid", random_pixels(opaque=True))
    heights = {
        "UV": NUMBERS[0],
        "noise": node("TexNoise", Scale=1, Detail=0),
        "image": node("TexImage", image=solid, interpolation="Cubic"),
        "linear image": node("TexImage", image=solid),
    }
    for (name, height), invert in product(heights.items(), (False, True)):
        bump = node("Bump", Strength=0.8, Distance=0.1, Height=height, invert=invert)
        yield f"Bump {name} {invert}", bump
    mapped = node("NormalMap", 1, tilt)
    yield "Bump over a map", node("Bump", Distance=0.1, Height=NUMBERS[0], Normal=mapped)
    generated = node("TexCoord")["Generated"]
    for mode, blend in (("SPHERE", 0), ("TUBE", 0), ("BOX", 0), ("BOX", 0.3), ("BOX", 0.9)):
        settings = {"image": solid, "projection": mode, "projection_blend": blend}
        yield f"Image {mode} {blend}", node("TexImage", generated, **settings)
