"""Translate the LLVM dialect to LLVM IR."""

from mlir import ir
from mlir.dialects import llvm

from ...ir import walk
from ...ir.diagnostics import error_at
from ...snapshot import Listing


def run(module: ir.Operation) -> Listing:
    # The translation crashes on any op that is not lowered.
    for op in walk.ops(module):
        if op != module and not op.name.startswith("llvm."):
            raise error_at(op, f"Lowering cannot finish: '{op.name}' is left.")
    return Listing("llvm-ir", llvm.translate_module_to_llvmir(module))
