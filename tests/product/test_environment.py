"""How ./run's set-up decides what to do again. CI runs the set-up itself, on a bare machine."""

import importlib.util

import pytest

from meshlet_renderer.tools import environment


def test_a_step_runs_again_only_after_an_interruption_or_a_new_recipe(tmp_path):
    calls = []

    def interrupt(interrupted):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        environment._step(tmp_path / "record", "here", "", interrupt)
    for recipe in ("here", "here", "moved", "moved"):
        environment._step(tmp_path / "record", recipe, "", calls.append)
    assert calls == [True, False]


def test_a_python_that_cannot_install_anything_is_told_what_it_lacks(tmp_path, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(SystemExit, match="python3-venv"):
        environment._install_rattler(tmp_path)
