"""Remove transform schedules and PDL patterns, which describe the compilation and not the program."""

from mlir import ir

from ...ir import walk

_MARK = "transform.with_named_sequence"


def run(module: ir.Operation) -> None:
    for op in walk.children(walk.body(module)):
        if op.name.startswith(("transform.", "pdl.")):
            op.erase()
        elif op.name == "builtin.module":
            run(op)
            if not len(walk.body(op).operations):
                op.erase()
    if _MARK in module.attributes:
        del module.attributes[_MARK]
