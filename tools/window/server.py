"""Runs inside Blender: evaluates what the driver sends, between turns of Blender's own loop."""

import ast
import sys
import time
import traceback
from multiprocessing.connection import Connection
from typing import Any

import bpy

_POLL_SECONDS = 0.002
_driver = Connection(int(sys.argv[-1]))
_names: dict[str, Any] = {"bpy": bpy, "time": time}


def _evaluate(source: str) -> Any:
    """Runs the statements, and gives the value of the last one if it is an expression."""
    tree = ast.parse(source)
    last = tree.body[-1]
    if isinstance(last, ast.Expr):
        tree.body.pop()
    exec(compile(tree, "<driver>", "exec"), _names)
    if isinstance(last, ast.Expr):
        return eval(compile(ast.Expression(last.value), "<driver>", "eval"), _names)
    return None


def _serve() -> float:
    if _driver.poll():
        source, values = _driver.recv()
        _names.update(values)
        try:
            value = _evaluate(source)
            plain = type(value).__module__ in ("builtins", "numpy")
            _driver.send((value if plain else repr(value), None))
        except Exception:
            _driver.send((None, traceback.format_exc()))
    return _POLL_SECONDS


bpy.app.timers.register(_serve, persistent=True)
