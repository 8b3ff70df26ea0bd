"""Rewrite the atomic updates that LLVM has no instruction for as a loop around a compare-and-exchange.

Those are `memref.generic_atomic_rmw`, products, and updates of floats of 8 bits or of integers of odd widths. A
minimum or maximum of floats whose result is unused also becomes one, which writes only if the element changes.

Before:

    func.func @f(%m: memref<f32>, %x: f32) -> f32 {
      %old = memref.atomic_rmw mulf %x, %m[] : (f32, memref<f32>) -> f32
      return %old : f32
    }

After:

    ...
      %bits = scf.while (%seen = %first) : (i32) -> i32 {
        %old = arith.bitcast %seen : i32 to f32
        %new = arith.mulf %old, %x : f32
        ...
        %pair = llvm.cmpxchg %address, %seen, %wanted acq_rel monotonic : !llvm.ptr, i32
    ...
"""

from mlir import ir
from mlir.dialects import arith, llvm, memref, scf

from ...ir import build, combiners, indices, kernels, regions, walk
from ...ir.elements import element_bytes
from ...ir.numbers import Number, integer
from ._storage import from_stored, stored_bits, to_stored


def run(module: ir.Operation) -> None:
    for op in walk.named(module, "memref.atomic_rmw", "memref.generic_atomic_rmw"):
        of = op.result.type
        is_small_float = isinstance(of, ir.FloatType) and of.width == 8
        if len(op.regions) or is_small_float or stored_bits(of) or _kind(op).startswith("mul") or _seldom_changes(op):
            with build.before(op):
                build.replace(op, _as_loop(op))


def _kind(op: ir.Operation) -> str:
    return str(arith.AtomicRMWKind(op.attributes["kind"].value))


def _seldom_changes(op: ir.Operation) -> bool:
    return not len(op.regions) and _kind(op) in ("maximumf", "minimumf") and not walk.users(op.result)


def _address(buffer: ir.Value, position: list[ir.Value]) -> ir.Value:
    _, offset, *sizes_and_strides = memref.ExtractStridedMetadataOp(buffer).results
    strides = sizes_and_strides[len(position) :]
    element = sum((Number(at) * Number(by) for at, by in zip(position, strides, strict=True)), Number(offset))
    address = Number(memref.extract_aligned_pointer_as_index(buffer)) + element * element_bytes(
        buffer.type.element_type
    )
    is_shared = str(buffer.type.memory_space) in ("3 : i64", kernels.WORKGROUP_SPACE)
    return llvm.inttoptr(llvm.PointerType.get(3 if is_shared else 0), address.to(integer(64)).value)


def _as_loop(op: ir.Operation) -> ir.Value:
    of, bits = op.result.type, integer(8 * element_bytes(op.result.type))
    address = _address(op.opview.memref, list(op.opview.indices))
    loop = scf.WhileOp([bits], [to_stored(memref.load(op.opview.memref, list(op.opview.indices)))])
    attempt, retry = loop.before.blocks.append(bits), loop.after.blocks.append(bits)
    with ir.InsertionPoint(retry):
        scf.yield_(list(retry.arguments))
    with ir.InsertionPoint(attempt):
        end = scf.YieldOp([]).operation
    with build.before(end):
        seen = attempt.arguments[0]
        old = from_stored(seen, of)
        if len(op.regions):
            (new,) = regions.inline(op.regions[0], end, [old])
        else:
            new = combiners.combine(_kind(op), old, op.operands[0])
        wanted = to_stored(new)

        def exchange() -> list[ir.Value]:
            pair = llvm.cmpxchg(address, seen, wanted, llvm.AtomicOrdering.acq_rel, llvm.AtomicOrdering.monotonic)
            return [(~Number(llvm.extractvalue(integer(1), pair, [1]))).value, llvm.extractvalue(bits, pair, [0])]

        is_needed = Number(wanted).differs(Number(seen)).value if _seldom_changes(op) else True
        failed, found = indices.either(is_needed, [integer(1), bits], exchange, lambda: [is_needed, seen])
        scf.condition(failed, [found])
    end.erase()
    return from_stored(loop.result, of)
