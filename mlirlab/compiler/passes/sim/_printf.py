"""`gpu.printf` becomes a call of the C library's `printf`, which must not be given a format that it could trip on."""

import re

from mlir import ir
from mlir.dialects import arith, llvm

from ...ir import walk
from ...ir.diagnostics import error_at
from ..calling import _llvm
from ..lowering._values import integers, reinterpret
from ._runtime import Runtime

_CONVERSION = re.compile(r"%[-+ #0]*(?:\*|\d*)(?:\.(?:\*|\d*))?(?:hh|h|ll|l|z|j|t)?(.?)", re.DOTALL)
_INTEGERS, _FLOATS = "diouxXcp*", "fFeEgGaA"
_SIGNATURE = "!llvm.func<i32 (ptr, ...)>"


def declare(runtime: Runtime, kernels: ir.Operation) -> None:
    if "printf" not in walk.symbols(kernels):
        llvm.LLVMFuncOp("printf", ir.TypeAttr.get(ir.Type.parse(_SIGNATURE)), ip=runtime.at_top())


def rewrite(runtime: Runtime, op: ir.Operation) -> list[ir.Value]:
    text = op.attributes["format"].value_bytes.partition(b"\0")[0]
    letters = _letters(op, text.decode(errors="replace"))
    if len(letters) > len(op.operands):
        raise error_at(op, f"The format asks for {len(letters)} values, but {len(op.operands)} are given.")
    values = [_promoted(op, letter, value) for letter, value in zip(letters, op.operands, strict=False)]
    name, array = runtime.fresh_name("format"), ir.Type.parse(f"!llvm.array<{len(text) + 1} x i8>")
    contents = ir.StringAttr.get(text + b"\0")
    llvm.GlobalOp(array, name, _llvm.linkage("internal"), constant=True, value=contents, ip=runtime.at_top())
    start = llvm.AddressOfOp(_llvm.pointer(), name).result
    call = _llvm.call("printf", [start, *values], ir.IntegerType.get_signless(32))
    call.attributes["var_callee_type"] = ir.TypeAttr.get(ir.Type.parse(_SIGNATURE))
    return []


def _letters(op: ir.Operation, text: str) -> str:
    """One letter for each value that the format takes."""
    letters = ""
    for found in _CONVERSION.finditer(text):
        if found[0] == "%%":
            continue
        if not found[1] or found[1] not in _INTEGERS + _FLOATS:
            raise error_at(op, f"A kernel prints only numbers, with formats such as %d and %f: not {found[0]!r}.")
        letters += "*" * found[0].count("*") + found[1]
    return letters


def _promoted(op: ir.Operation, letter: str, value: ir.Value) -> ir.Value:
    """The value in 64 bits, so that it prints properly with any length in the format."""
    kind, wide = value.type, ir.IntegerType.get_signless(64)
    is_float = isinstance(kind, ir.FloatType)
    if is_float != (letter in _FLOATS):
        raise error_at(op, f"%{letter} cannot print a value of type {kind}: use {'%f' if is_float else '%d'}.")
    if isinstance(kind, ir.IndexType):
        return arith.index_cast(wide, value)
    if is_float:
        convert = arith.extf if kind.width < 64 else arith.truncf
        return value if kind.width == 64 else convert(ir.F64Type.get(), value)
    bits = reinterpret(value, integers(kind, kind.width))
    extend = arith.extsi if letter in "di*" and kind.width > 1 and not kind.is_unsigned else arith.extui
    return bits if kind.width == 64 else (extend if kind.width < 64 else arith.trunci)(wide, bits)
