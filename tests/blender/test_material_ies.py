"""IES profiles, shown on a surface by direction."""

import bpy
import numpy as np
import pytest
from node_trees import Sheet, material, node

from meshlet_renderer.addon.export.materials import MaterialExporter


def profile(vertical, horizontal, kind=1, tilt="TILT=NONE"):
    table = np.random.default_rng(1).uniform(3, 10, (len(horizontal), len(vertical)))
    head = [1, 1000, 1.5, len(vertical), len(horizontal), kind, 2, 0, 0, 0, 0.9, 1, 40]
    numbers = " ".join(f"{it:g}" for it in (*head, *vertical, *horizontal, *table.flat))
    return f"IESNA:LM-63-2002\n[TEST] A lamp\n{tilt}\n{numbers}\n"


def text_of(contents):
    text = bpy.data.texts.new("profile.ies")
    text.write(contents)
    return text


def test_profiles_of_each_type_and_symmetry_match_cycles(tmp_path):
    down = range(0, 181, 30)
    profiles = {
        "round": profile(down, [0]),
        "quarter": profile(down, [0, 45, 90]),
        "half": profile(down, [0, 60, 120, 180]),
        "whole": profile(down, range(0, 360, 20)),
        "downlight": profile([0, 10, 30, 60, 90], [0], tilt="TILT=INCLUDE\n1 2 0 90 1 1"),
        "type B": profile([-90, -30, 30, 90], [0, 45, 90], kind=2),
        "type A": profile([-90, -30, 30, 90], [-90, -20, 40, 90], kind=3),
    }
    u, v, _ = (node("SeparateXYZ", node("TexCoord")["UV"])[it] for it in "XYZ")
    angles = node(
        "CombineXYZ",
        *(node("Math", *it, operation="MULTIPLY") for it in ((v, 3.14), (0, 0), (u, 6.28))),
    )
    direction = node("VectorRotate", (0, 0, 1), Rotation=angles, rotation_type="EULER_XYZ")
    sources = {name: {"ies": text_of(it)} for name, it in profiles.items()}
    (tmp_path / "lamp.ies").write_text(profiles["half"])
    sources["file"] = {"mode": "EXTERNAL", "filepath": str(tmp_path / "lamp.ies")}
    materials = [
        material(node("Emission", (1, 1, 1), node("TexIES", direction, **source)), name)
        for name, source in sources.items()
    ]
    assert Sheet(materials, 16).differences(tolerance=0.02) == {}


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ("A letter", "no TILT line"),
        (profile([0, 90], [0])[:-12], "cut short"),
        (profile([90, 0], [0]), "ascending angles"),
        (profile([0, 90], [0], kind=7), "type 7"),
    ],
    ids=range(4),
)
def test_a_bad_profile_is_named_with_its_fault(contents, cause):
    shown = material(node("Emission", node("TexIES", ies=text_of(contents))))
    (problem,) = MaterialExporter().material(shown).problems
    assert "profile.ies" in problem and cause in problem
