"""The error for a module that lowering did not finish."""

import contextlib

from mlir import ir

from ....errors import CompileError
from ....options import Options
from ...ir import hints, upstream, walk
from ...ir.diagnostics import error_at, with_types
from ...plans import lowering
from ...steps import Step, own_passes

_TRANSLATABLE = ("llvm.", "omp.", "ptr.")
# What a conversion leaves around the op that it could not convert.
_GLUE = ("builtin.unrealized_conversion_cast", "bufferization.to_tensor", "bufferization.to_buffer")
_CONTAINERS = ("func.func", "builtin.module", "gpu.module")
_OTHER_PASSES = (
    Step("one-shot-bufferize{bufferize-function-boundaries}", when=("tensor.", "bufferization.")),
    Step("gpu-lower-to-nvvm-pipeline", when=("gpu.",)),
    Step("convert-nvgpu-to-nvvm", when=("nvgpu.",)),
    Step("convert-nvvm-to-llvm", when=("nvvm.",)),
    Step("convert-spirv-to-llvm", when=("spirv.",)),
    Step("convert-shard-to-mpi", when=("shard.",)),
    Step("convert-to-llvm", when=("mpi.",)),
    Step("normalize-memrefs", when=("memref.alloc",)),
)


def refuse(module: ir.Operation) -> None:
    """Raise if `module` has an op that cannot be translated to LLVM IR."""
    left = [op for op in walk.ops(module)[1:] if not op.name.startswith(_TRANSLATABLE)]
    if not left:
        return
    culprit = min(left, key=_innocence)
    raise error_at(culprit, f"Lowering cannot finish: '{culprit.name}' is left. {_advice(module, culprit)}")


def _innocence(op: ir.Operation) -> tuple[bool, ...]:
    return op.name in _GLUE, op.name in _CONTAINERS, op.context.is_registered_operation(op.name)


def _advice(module: ir.Operation, op: ir.Operation) -> str:
    if not op.context.is_registered_operation(op.name):
        if today := hints.successor(op.name):
            return f"It is now spelled {today}."
        return (
            f"The dialect '{op.name.partition('.')[0]}' is not part of MLIR, so only a pass of your own can lower it."
        )
    if op.name in ("gpu.launch", "gpu.launch_func"):
        return "The target 'cpu' runs no kernels: choose 'sim', or a GPU."
    options = Options()
    planned = (
        *lowering.front(),
        *lowering.expand(),
        *lowering.to_loops(options),
        *lowering.to_llvm(options),
        *_OTHER_PASSES,
    )
    for step in reversed(planned):
        if op.name.startswith(step.when) and step.name not in own_passes() and _removes(module, step, op.name):
            return f"The pass '{step.name}' would remove it."
    return f"No pass of MLIR lowers it to LLVM{with_types(op)}."


def _removes(module: ir.Operation, step: Step, name: str) -> bool:
    trial = module.clone(ip=False).operation
    with contextlib.suppress(ir.MLIRError, CompileError):
        upstream.run_step(trial, step)
        return not walk.named(trial, name)
    return False
