"""Imports follow the way that data flows."""

import ast
import importlib.util
from pathlib import Path

import mlirlab

PACKAGE = Path(mlirlab.__file__).parent
PASSES = "mlirlab.compiler.passes."


def imports():
    """Each package of ours, with the full name of something that one of its files imports."""
    for path in PACKAGE.rglob("*.py"):
        package = ".".join(path.relative_to(PACKAGE.parent).parent.parts)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from ((package, f"{source}.{alias.name}") for alias in node.names)


def test_private_modules_stay_in_their_group_of_passes():
    private = [(package, name) for package, name in imports() if name.startswith(PASSES) and "._" in name]
    assert private
    assert [(package, name) for package, name in private if not name.startswith(f"{package}.")] == []


def test_the_worker_imports_passes_and_passes_import_ir():
    layers = ("mlirlab.compiler.worker.", PASSES, "mlirlab.compiler.ir.")
    upwards = [
        (package, name)
        for package, name in imports()
        for depth, layer in enumerate(layers)
        if f"{package}.".startswith(layer) and name.startswith(layers[:depth])
    ]
    assert upwards == []
