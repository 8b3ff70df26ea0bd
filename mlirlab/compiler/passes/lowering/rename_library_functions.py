"""Rename what the module defines under a C library's name, so that calls meant for the library still reach it."""

from mlir import ir

from ...ir import names, walk
from . import _reserved


def run(module: ir.Operation) -> None:
    for name, op in walk.symbols(module).items():
        if name in _reserved.NAMES and not walk.is_declaration(op):
            names.rename(op, f"{name}.user")
