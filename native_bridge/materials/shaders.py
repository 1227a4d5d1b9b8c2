"""Shader nodes as expressions for the fields of a Closure: see shaders/include/closure.glsl."""

from dataclasses import dataclass, field

from ..geometry.meshlets.attributes import name_hash
from .functions import average, clamp, if_less, maximum, mix, sqrt
from .graph import Value, value

ZERO, ONE = value(0.0), value(1.0)
SOLID = "solid"  # an amount that is no field: the weight of everything but Transparent

AOV = "aov "  # starts the names of amounts that go to a pass of their own


@dataclass(frozen=True)
class Shader:
    """Amounts add up. Traits are averaged, each as (how much it counts, what it is)."""

    amounts: dict[str, Value] = field(default_factory=dict)
    traits: dict[str, tuple[Value, Value]] = field(default_factory=dict)

    def amount(self, name: str) -> Value:
        return self.amounts.get(name, ZERO)

    def __mul__(self, weight: Value) -> "Shader":
        amounts = {name: amount * weight for name, amount in self.amounts.items()}
        traits = {name: (share * weight, it) for name, (share, it) in self.traits.items()}
        return Shader(amounts, traits)

    def __add__(self, other: "Shader") -> "Shader":
        amounts = self.amounts | {n: a + self.amount(n) for n, a in other.amounts.items()}
        traits = dict(self.traits)
        for name, (share, it) in other.traits.items():
            own_share, own = traits.get(name, (ZERO, it))
            total = own_share + share
            traits[name] = total, it if own_share.equals(0.0) else mix(own, it, share / total)
        return Shader(amounts, traits)


def lobe(name: str, amount: Value, **traits: Value) -> Shader:
    return Shader({name: amount}, {trait: (average(amount), it) for trait, it in traits.items()})


def solid(normal: Value | None = None) -> Shader:
    return lobe(SOLID, ONE) if normal is None else lobe(SOLID, ONE, normal=normal)


def aov(kind: str, name: str, color: Value) -> Shader:
    """`kind` is COLOR or VALUE. Add it last, as mixing would scale it."""
    return lobe(f"{AOV}{aov_number(kind, name)}", color)


def aov_number(kind: str, name: str) -> int:
    """Small enough for a float to hold."""
    return name_hash(f"{kind}:{name}") >> 8


def emission(color: Value) -> Shader:
    return solid() + lobe("emission", color)


def holdout() -> Shader:
    return solid() + lobe("holdout", ONE)


def transparent(color: Value) -> Shader:
    return lobe("transparent", maximum(color, 0.0))


def diffuse(color: Value, normal: Value, roughness: Value = ZERO) -> Shader:
    return solid(normal) + lobe("diffuse", maximum(color, 0.0), diffuseRoughness=clamp(roughness))


def sheen(color: Value, roughness: Value, normal: Value) -> Shader:
    return solid(normal) + lobe("sheen", maximum(color, 0.0), sheenRoughness=clamp(roughness))


def brushed(shader: Shader, anisotropy: Value, tangent: Value) -> Shader:
    """Stretches the highlights of one node's shader."""
    weight = average(shader.amount("specular") + shader.amount("metal") + shader.amount("glossy"))
    traits = {"anisotropy": (weight, anisotropy), "tangent": (weight * anisotropy, tangent)}
    return Shader(shader.amounts, shader.traits | traits)


def filmed(shader: Shader, thickness: Value, ior: Value, metal: tuple[Value, Value]) -> Shader:
    """Lays a thin film on one node's shader. `metal` is the complex index of its metal."""
    covered = shader * clamp(
        thickness
    )  # it fades out under a nanometre, where waves explain nothing
    on_metal = covered.amount("metal")
    weight = covered.amount("specular") + covered.amount("glass") + on_metal
    return (
        shader
        + lobe("film", weight, filmThickness=thickness, filmIor=maximum(ior, 1e-2))
        + lobe("filmedMetal", on_metal, filmedMetalIor=metal[0], filmedMetalExtinction=metal[1])
    )


def metal_index(color: Value) -> tuple[Value, Value]:
    """The complex index of a metal with this colour and a plain edge (Gulbrandsen, 2014)."""
    color = clamp(color, 0.0, 0.999)
    edge = mix(color, 1.0, (6 / 7) ** 5)  # Schlick's reflectance at 82 degrees
    ior = mix((1 + sqrt(color)) / (1 - sqrt(color)), (1 - color) / (1 + color), edge)
    return ior, sqrt((color * (ior + 1) * (ior + 1) - (ior - 1) * (ior - 1)) / (1 - color))


def translucent(color: Value, normal: Value) -> Shader:
    return solid() + lobe("translucent", maximum(color, 0.0), translucentNormal=normal)


def glossy(color: Value, roughness: Value, normal: Value) -> Shader:
    return solid(normal) + lobe("glossy", maximum(color, 0.0), glossyRoughness=clamp(roughness))


def metal(color: Value, roughness: Value, normal: Value) -> Shader:
    return solid(normal) + lobe("metal", ONE, metalF0=clamp(color), roughness=clamp(roughness))


def glass(
    color: Value, roughness: Value, ior: Value, normal: Value, reflects: bool = True
) -> Shader:
    tint, ior = maximum(color, 0.0), maximum(ior, 1e-5)
    refraction = lobe(
        "glass",
        ONE,
        glassTint=tint,
        glassIor=ior,
        glassMirror=tint * float(reflects),
        roughness=clamp(roughness),
    )
    return solid(normal) + refraction


def mixed(first: Shader, second: Shader, share: Value) -> Shader:
    share = clamp(share)
    total = first * (1 - share) + second * share
    # Mixing, unlike adding, shows that an amount which both have stays as it is.
    amounts = {name: mix(first.amount(name), second.amount(name), share) for name in total.amounts}
    return Shader(amounts, total.traits)


@dataclass(frozen=True)
class Principled:
    """The Principled BSDF's inputs, with Blender's defaults."""

    normal: Value
    coat_normal: Value
    base_color: Value
    roughness: Value
    metallic: Value = ZERO
    diffuse_roughness: Value = ZERO
    ior: Value = value(1.5)  # noqa: RUF009
    alpha: Value = ONE
    specular_level: Value = value(0.5)  # noqa: RUF009
    specular_tint: Value = ONE
    transmission: Value = ZERO
    thin_wall: Value = ZERO
    subsurface: Value = ZERO  # of a thin wall
    subsurface_anisotropy: Value = ZERO
    emission: Value = ZERO
    coat: Value = ZERO
    coat_roughness: Value = ZERO
    coat_ior: Value = ONE
    coat_tint: Value = ONE
    sheen: Value = ZERO  # weight times tint
    sheen_roughness: Value = ONE

    def shader(self) -> Shader:
        color, ior = maximum(self.base_color, 0.0), maximum(self.ior, 1e-5)
        metallic, transmission = clamp(self.metallic), clamp(self.transmission)
        dielectric = (1 - metallic) * (1 - transmission)
        tint = mix(sqrt(clamp(color)), clamp(color), self.thin_wall)  # a solid has two surfaces
        behind = clamp(self.subsurface) * clamp(0.5 + 0.5 * self.subsurface_anisotropy)
        surface = (
            lobe(SOLID, ONE, normal=self.normal, roughness=clamp(self.roughness))
            + lobe("emission", self.emission)
            + lobe(
                "base",
                color * dielectric * (1 - behind),
                diffuseRoughness=clamp(self.diffuse_roughness),
            )
            + lobe("translucentBase", color * dielectric * behind, translucentNormal=self.normal)
            + lobe(
                "specular",
                dielectric,
                specularF0=clamp(self._facing * self.specular_tint),
                specularIor=self.specular_ior,
            )
            + lobe("metal", metallic, metalF0=clamp(color))
            + lobe(
                "glass",
                (1 - metallic) * transmission,
                glassTint=tint,
                glassIor=ior,
                glassMirror=ONE,
            )
            + lobe(
                "coat",
                maximum(self.coat, 0.0),
                coatRoughness=clamp(self.coat_roughness),
                coatIor=maximum(self.coat_ior, 1.0),
                coatTint=maximum(self.coat_tint, 0.0),
                coatNormal=self.coat_normal,
            )
            + lobe("sheen", maximum(self.sheen, 0.0), sheenRoughness=clamp(self.sheen_roughness))
        )
        alpha = clamp(self.alpha)
        return surface if alpha.equals(1.0) else surface * alpha + transparent(1 - alpha)

    @property
    def specular_ior(self) -> Value:
        """The level scales the reflection at normal incidence, and the IOR follows it."""
        if self.specular_level.equals(0.5):
            return maximum(self.ior, 1e-5)
        root = sqrt(clamp(self._facing, 0.0, 0.99))
        return if_less(self.ior, 1.0, (1 - root) / (1 + root), (1 + root) / (1 - root))

    @property
    def _facing(self) -> Value:
        ior = maximum(self.ior, 1e-5)
        amplitude = (ior - 1) / (ior + 1)
        return amplitude * amplitude * 2 * maximum(self.specular_level, 0.0)
