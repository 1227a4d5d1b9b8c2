import json

from meshlet_renderer.cli.main import main


def test_the_coarse_scene_covers_the_published_pixels_as_a_plain_draw_does(capsys):
    assert main(["bench", "coarse", "--suite", "speed", "--frames", "1", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    rows = {row["what"]: row for row in report["results"]}
    assert abs(rows["raster"]["covered"] - 1_448_164) < 145
    assert abs(rows["plain draw"]["covered"] - 1_448_164) < 145
    assert rows["frame"]["wrong_frames"] == rows["raster"]["wrong"] == 0
    assert rows["frame"]["ms"]["shade"] > 0
    assert report["device"]["driver"]


def test_frames_in_which_an_instance_moves_are_right(capsys):
    options = "--suite", "motion", "--frames", "2", "--size", "160", "90", "--json"
    assert main(["bench", "coarse", *options]) == 0
    (row,) = json.loads(capsys.readouterr().out)["results"]
    assert row["wrong_frames"] == 0


def test_an_unknown_scene_is_named(capsys):
    assert main(["bench", "teapot"]) == 1
    assert "no scene 'teapot'" in capsys.readouterr().err
