"""Which ops a kernel can hold."""

import math
from collections.abc import Iterable

from mlir import ir

from ....protocol import marks
from ...analysis import buffers, purity
from ...ir import elements, kernels, walk
from ._accesses import is_strided

_ON_DEVICE = (
    *("scf.", "cf.", "affine.", "linalg.", "vector.", "func.return"),
    *("memref.load", "memref.store", "memref.dim", "memref.atomic_", "memref.generic_atomic_rmw", "memref.alloca"),
    *("memref.subview", "memref.cast", "memref.expand_shape", "memref.collapse_shape", "memref.transpose"),
    *("memref.reinterpret_cast", "memref.extract_strided_metadata"),
)


def host_only(op: ir.Operation, called: set[ir.Operation], _depth: int = 0) -> ir.Operation | None:
    """The first op inside `op` that no kernel can hold. Adds the functions that it calls to `called`."""
    if any(isinstance(result.type, ir.VectorType) for result in op.results):  # Totals are numbers.
        return walk.terminator(walk.body(op))
    for inner in walk.ops(op)[1:]:
        if inner.name == "func.call":
            function = buffers.callee(inner)
            if walk.called(inner) == marks.DETAIL or function in called:
                continue
            if function is None or not walk.has_body(function) or _depth > 8 or host_only(function, called, _depth + 1):
                return inner
            called.add(function)
        elif not (_runs_on_device(inner) or (op.name == "scf.parallel" and _has_device_form(inner, op))):
            return inner
    return None


def lacking_type(ops: Iterable[ir.Operation], target: str) -> ir.Type | None:
    """A number type that is used in these ops, and that kernels for `target` cannot compute with."""
    values = (value for op in ops for inner in walk.ops(op) for value in (*inner.operands, *walk.defined(inner)))
    for kind in map(elements.scalar, dict.fromkeys(value.type for value in values)):
        part = elements.real(kind)
        if str(part) in ("tf32", "f80", "f128") or (
            target != "sim" and isinstance(part, ir.IntegerType) and part.width > 64
        ):
            return kind
        if target == "vulkan" and isinstance(part, ir.FloatType) and not kernels.vulkan_has(part):
            return kind
    return None


def _runs_on_device(op: ir.Operation) -> bool:
    if any(isinstance(operand.type, ir.UnrankedMemRefType) for operand in op.operands):
        return False
    if op.name == "memref.alloca":
        return is_small(op.result)
    if purity.is_pure(op):
        return not op.name.startswith("llvm.")  # SPIR-V has no form for those.
    return bool(op.name.startswith(_ON_DEVICE) and op.name != "vector.print")


def _has_device_form(op: ir.Operation, loop: ir.Operation) -> bool:
    """Copies become loops, and small temporaries go on a thread's stack."""
    if op.name not in ("memref.alloc", "memref.dealloc"):
        return is_copy(op)
    buffer = op.result if op.name == "memref.alloc" else op.operands[0]
    source = walk.holder(buffer)
    return source.name == "memref.alloc" and is_small(buffer) and loop in walk.ancestors(source)


def is_copy(op: ir.Operation) -> bool:
    return op.name == "memref.copy" and all(map(is_strided, op.operands))


def is_small(buffer: ir.Value) -> bool:
    kind = buffers.root(buffer).type
    if not isinstance(kind, ir.MemRefType) or not kind.has_static_shape:
        return False
    return math.prod(kind.shape) <= 1024
