"""Put kernels in the forms that PTX and upstream's lowering to it accept."""

import re

from mlir import ir
from mlir.dialects import builtin

from ...ir import build, walk
from ..calling import _llvm
from ..lowering import _symbols

TENSOR_MAP_TYPE = "!nvgpu.tensormap.descriptor"
NAME = "mlirlab.launched_as"
"""On a kernel that has been renamed, the name that the host knows."""


def run(module: ir.Operation) -> None:
    for container in walk.named(module, "gpu.module"):
        symbols = walk.symbols(container)
        for name, op in symbols.items():
            if op.name == "gpu.func":
                _take_tensor_maps_by_address(op)
            if not re.fullmatch(r"[A-Za-z]\w*|_\w+", name, re.ASCII):
                op.attributes[NAME] = ir.StringAttr.get(name)
                legal = _symbols.unused("kernel_" + re.sub(r"\W", "_", name, flags=re.ASCII), walk.symbols(container))
                _symbols.rename(op, legal)


def _take_tensor_maps_by_address(kernel: ir.Operation) -> None:
    inputs = list(kernel.attributes["function_type"].value.inputs)
    for position, declared in enumerate(inputs):
        if str(declared).startswith(TENSOR_MAP_TYPE):
            argument, inputs[position] = walk.body(kernel).arguments[position], _llvm.pointer()
            argument.set_type(_llvm.pointer())
            with build.before(walk.children(walk.body(kernel))[0]):
                cast = builtin.UnrealizedConversionCastOp([declared], [argument])
            argument.replace_all_uses_except(cast.result, cast.operation)
            kernel.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(inputs, []))
