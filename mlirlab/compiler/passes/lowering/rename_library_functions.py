"""Rename what the module defines under a C library's name, so that calls meant for the library still reach it."""

from mlir import ir

from ... import reserved
from ...ir import names, walk


def run(module: ir.Operation) -> None:
    for name, op in walk.symbols(module).items():
        if name in reserved.NAMES and not walk.is_declaration(op):
            names.rename(op, name + reserved.RENAMED)
