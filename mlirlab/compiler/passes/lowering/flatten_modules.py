"""Move the contents of nested modules into the outermost one, since LLVM IR has no nesting."""

from mlir import ir

from ....errors import Note
from ...ir import walk
from ...ir.diagnostics import note_at
from . import _symbols


def run(module: ir.Operation) -> list[Note]:
    nested = [op for op in walk.children(walk.body(module)) if op.name == "builtin.module"]
    taken = {name: op for name, op in walk.symbols(module).items() if op.name != "builtin.module"} if nested else {}
    notes = []
    for inner in nested:
        notes += run(inner)
        for name, op in _symbols.merge(inner, inner, taken):
            notes.append(note_at(op, f"@{name} is defined more than once; this one is now @{walk.symbol(op)}."))
        if "gpu.container_module" in inner.attributes:
            module.attributes["gpu.container_module"] = ir.UnitAttr.get()
        inner.erase()
    return notes
