"""Move the contents of nested modules into the outermost one, since LLVM IR has no nesting."""

from mlir import ir

from ....errors import Note
from ...ir import walk
from . import _symbols


def run(module: ir.Operation) -> list[Note]:
    nested = [op for op in walk.children(walk.body(module)) if op.name == "builtin.module"]
    taken = {name: op for name, op in walk.symbols(module).items() if op.name != "builtin.module"} if nested else {}
    notes = []
    for inner in nested:
        notes += run(inner) + _symbols.merge(inner, module, taken)
        inner.erase()
    return notes
