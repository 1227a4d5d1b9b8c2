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


def _lobe(name: str, amount: Value, **traits: Value) -> Shader:
    return Shader({name: amount}, {trait: (average(amount), it) for trait, it in traits.items()})


def _solid(normal: Value | None = None) -> Shader:
    return _lobe(SOLID, ONE) if normal is None else _lobe(SOLID, ONE, normal=normal)


def aov(kind: str, name: str, color: Value) -> Shader:
    """`kind` is COLOR or VALUE. Add it last, as mixing would scale it."""
    return _lobe(f"{AOV}{aov_number(kind, name)}", color)


def aov_number(kind: str, name: str) -> int:
    """Small enough for a float to hold."""
    return name_hash(f"{kind}:{name}") >> 8


def emission(color: Value) -> Shader:
    return _solid() + _lobe("emission", color)


def holdout() -> Shader:
    return _solid() + _lobe("holdout", ONE)


def transparent(color: Value) -> Shader:
    return _lobe("transparent", maximum(color, 0.0))


def diffuse(color: Value, normal: Value, roughness: Value = ZERO) -> Shader:
    return _solid(normal) + _lobe("diffuse", maximum(color, 0.0), diffuseRoughness=clamp(roughness))


def sheen(color: Value, roughness: Value, normal: Value) -> Shader:
    return _solid(normal) + _lobe("sheen", maximum(color, 0.0), sheenRoughness=clamp(roughness))


def brushed(shader: Shader, anisotropy: Value, tangent: Value) -> Shader:
    """Stretches the highlights of one node's shader."""
    weight = average(shader.amount("specular") + shader.amount("metal") + shader.amount("glossy"))
    traits = {"anisotropy": (weight, anisotropy), "tangent": (weight * anisotropy, tangent)}
    return Shader(shader.amounts, shader.traits | traits)


def translucent(color: Value, normal: Value) -> Shader:
    return _solid() + _lobe("translucent", maximum(color, 0.0), translucentNormal=normal)


def glossy(color: Value, roughness: Value, normal: Value) -> Shader:
    return _solid(normal) + _lobe("glossy", maximum(color, 0.0), glossyRoughness=clamp(roughness))


def metal(color: Value, roughness: Value, normal: Value) -> Shader:
    return _solid(normal) + _lobe("metal", ONE, metalF0=clamp(color), roughness=clamp(roughness))


def glass(
    color: Value, roughness: Value, ior: Value, normal: Value, reflects: bool = True
) -> Shader:
    tint, ior = maximum(color, 0.0), maximum(ior, 1e-5)
    lobe = _lobe(
        "glass",
        ONE,
        glassTint=tint,
        glassIor=ior,
        glassMirror=tint * float(reflects),
        roughness=clamp(roughness),
    )
    return _solid(normal) + lobe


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
            _lobe(SOLID, ONE, normal=self.normal, roughness=clamp(self.roughness))
            + _lobe("emission", self.emission)
            + _lobe(
                "base",
                color * dielectric * (1 - behind),
                diffuseRoughness=clamp(self.diffuse_roughness),
            )
            + _lobe("translucentBase", color * dielectric * behind, translucentNormal=self.normal)
            + self._specular(dielectric, ior)
            + _lobe("metal", metallic, metalF0=clamp(color))
            + _lobe(
                "glass",
                (1 - metallic) * transmission,
                glassTint=tint,
                glassIor=ior,
                glassMirror=ONE,
            )
            + _lobe(
                "coat",
                maximum(self.coat, 0.0),
                coatRoughness=clamp(self.coat_roughness),
                coatIor=maximum(self.coat_ior, 1.0),
                coatTint=maximum(self.coat_tint, 0.0),
                coatNormal=self.coat_normal,
            )
            + _lobe("sheen", maximum(self.sheen, 0.0), sheenRoughness=clamp(self.sheen_roughness))
        )
        alpha = clamp(self.alpha)
        return surface if alpha.equals(1.0) else surface * alpha + transparent(1 - alpha)

    def _specular(self, weight: Value, ior: Value) -> Shader:
        """The level scales the reflection at normal incidence, and the IOR follows it."""
        amplitude = (ior - 1) / (ior + 1)
        f0 = amplitude * amplitude * 2 * maximum(self.specular_level, 0.0)
        if not self.specular_level.equals(0.5):
            root = sqrt(clamp(f0, 0.0, 0.99))
            ior = if_less(ior, 1.0, (1 - root) / (1 + root), (1 + root) / (1 - root))
        tinted = clamp(f0 * self.specular_tint)
        return _lobe("specular", weight, specularF0=tinted, specularIor=ior)
