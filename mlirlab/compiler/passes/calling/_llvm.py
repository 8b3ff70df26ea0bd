"""Building in the LLVM dialect."""

from collections.abc import Sequence

from mlir import ir
from mlir.dialects import llvm

from ...ir import walk


def pointer() -> ir.Type:
    return llvm.PointerType.get()


def integer(value: int) -> ir.Value:
    i64 = ir.IntegerType.get_signless(64)
    return llvm.ConstantOp(i64, ir.IntegerAttr.get(i64, value)).result


def slot(base: ir.Value, position: int) -> ir.Value:
    """The address of the 8-byte slot at `position`."""
    return llvm.GEPOp(pointer(), base, [], [position], ir.IntegerType.get_signless(64), None).result


def cells(count: int, kind: ir.Type) -> ir.Value:
    """Room on the stack."""
    return llvm.alloca(pointer(), integer(count), kind)


def function(name: str, inputs: Sequence[ir.Type], results: Sequence[ir.Type] = ()) -> ir.Operation:
    declared = ir.Type.parse(f"!llvm.func<{results[0] if results else 'void'} ({', '.join(map(str, inputs))})>")
    return llvm.LLVMFuncOp(name, ir.TypeAttr.get(declared)).operation


def call(name: str, operands: Sequence[ir.Value], result: ir.Type | None = None) -> ir.OpView:
    return llvm.CallOp(result, list(operands), [], [], callee=ir.FlatSymbolRefAttr.get(name))


class Runtime:
    """Calls functions of the runtime, declaring each once."""

    def __init__(self, module: ir.Operation) -> None:
        self._module = module
        self.symbols = walk.symbols(module)

    def call(self, name: str, operands: Sequence[ir.Value], result: ir.Type | None = None) -> ir.OpView:
        if name not in self.symbols:
            with ir.InsertionPoint.at_block_begin(walk.body(self._module)), ir.Location.unknown():
                self.symbols[name] = function(
                    name, [each.type for each in operands], [] if result is None else [result]
                )
        return call(name, operands, result)


def linkage(name: str) -> ir.Attribute:
    return ir.Attribute.parse(f"#llvm.linkage<{name}>")
