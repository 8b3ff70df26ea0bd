"""Loops over the elements of tensors. An element is a tensor of rank 0, as StableHLO's regions take it."""

import math
from collections.abc import Callable, Sequence

from mlir import ir
from mlir.dialects import bufferization, linalg, scf, tensor

from ...ir import elements, numbers, regions, structured, walk
from ...ir.numbers import Number
from . import _ops

Index = Number | int
Values = list[ir.Value]


def index(value: Index) -> Number:
    return numbers.index(value) if isinstance(value, int) else value


def loop(
    start: Index, stop: Index, carried: Values, body: Callable[[Number, Values], Values], step: Index = 1
) -> Values:
    """An `scf.for`. `body` gets the counter and the carried values, and gives their next ones."""
    op = scf.ForOp(index(start).value, index(stop).value, index(step).value, carried)
    with ir.InsertionPoint(op.body):
        scf.yield_(body(Number(op.induction_variable), list(op.inner_iter_args)))
    return list(op.results)


def nest(
    shape: Sequence[Index], carried: Values, body: Callable[[list[Number], Values], Values], mark: str = ""
) -> Values:
    """A loop for each dimension, the last innermost. Each gets the `mark`."""

    def level(counters: list[Number], values: Values) -> Values:
        if len(counters) == len(shape):
            return body(counters, values)
        results = loop(0, shape[len(counters)], values, lambda counter, inner: level([*counters, counter], inner))
        if mark:
            walk.holder(results[0]).attributes[mark] = ir.UnitAttr.get()
        return results

    return level([], carried)


def when(condition: Number, carried: Values, body: Callable[[], Values]) -> Values:
    """What `body` gives if the condition holds, and otherwise `carried`."""
    return regions.choose(condition.value, [each.type for each in carried], body, lambda: carried)


def wrap(scalar: ir.Value) -> ir.Value:
    return tensor.from_elements(_ops.tensor([], scalar.type), [scalar])


def unwrap(element: ir.Value) -> ir.Value:
    return tensor.extract(element, [])


def read(source: ir.Value, position: Sequence[Number]) -> ir.Value:
    return wrap(tensor.extract(source, [each.value for each in position]))


def write(element: ir.Value, target: ir.Value, position: Sequence[Number]) -> ir.Value:
    return tensor.insert(unwrap(element), target, [each.value for each in position])


def write_if(condition: Number, element: ir.Value, target: ir.Value, position: Sequence[Number]) -> ir.Value:
    return when(condition, [target], lambda: [write(element, target, position)])[0]


def write_all(target: ir.Value, entries: Values, positions: Sequence[Sequence[Number]]) -> ir.Value:
    """Each element at its position. Of several for one position the first stays, so surplus ones need no branch."""
    for element, position in zip(entries[::-1], positions[::-1], strict=True):
        target = write(element, target, position)
    return target


def part(source: ir.Value, starts: Sequence[Index], shape: Sequence[int]) -> ir.Value:
    """The box of this shape within a tensor."""
    return tensor.extract_slice(_ops.tensor(shape, source.type.element_type), source, *_box(starts, shape))


def with_part(target: ir.Value, starts: Sequence[Index], box: ir.Value) -> ir.Value:
    return tensor.insert_slice(box, target, *_box(starts, box.type.shape))


def _box(starts: Sequence[Index], shape: Sequence[int]) -> tuple[Sequence[object], ...]:
    """Offsets, sizes and strides, as slices take them: first the dynamic ones, and then the static ones."""
    static = [each if isinstance(each, int) else ir.ShapedType.get_dynamic_size() for each in starts]
    return [each.value for each in starts if isinstance(each, Number)], [], [], static, list(shape), [1] * len(shape)


def empty_like(value: ir.Value) -> ir.Value:
    """Unlike two of `tensor.empty`, two of these never become one."""
    return bufferization.alloc_tensor(value.type, [])


def as_index(element: ir.Value) -> Number:
    """An unsigned value that is too large for an index becomes a negative one."""
    wide = _ops.convert(element, numbers.integer(64))
    return Number(unwrap(wide)).to(ir.IndexType.get(), signed=True)


def pick(condition: Number, first: ir.Value, second: ir.Value) -> ir.Value:
    """One of two scalars or elements."""
    if elements.is_tensor(first.type):
        return _ops.create("select", [wrap(condition.value), first, second])
    return numbers.create("arith.select", [condition.value, first, second], first.type)


def apply(region: ir.Region, arguments: Values, until: ir.Operation | None = None) -> Values:
    """What a copy of the region's ops returns for these elements, or else passes to its op `until`.

    A region may work on a wider type than the elements'.
    """
    block = region.blocks[0]
    copies = {
        own: _ops.convert(given, own.type.element_type) for own, given in zip(block.arguments, arguments, strict=True)
    }
    ops = walk.children(block)
    last = ops[-1] if until is None else until
    for op in ops[: ops.index(last)]:
        regions.copy(op, copies)
    return [copies.get(each, each) for each in last.operands]


def is_greater(left: ir.Value, right: ir.Value) -> Number:
    """In the order of `top_k`, in which NaN has a place."""
    result = _ops.compare("GT", left, right)
    if isinstance(left.type.element_type, ir.FloatType):
        result.owner.attributes["compare_type"] = ir.Attribute.parse("#stablehlo<comparison_type TOTALORDER>")
    return Number(unwrap(result))


def parallel(
    shape: Sequence[int], carried: Values, body: Callable[[list[Number], Values], Values], mark: str
) -> Values:
    """A nest that is to become a kernel. Loops of one trip would be folded, so a lone iteration gets an idle second."""
    if math.prod(shape) != 1:
        return nest(shape, carried, body, mark)

    def first_only(trip: list[Number], values: Values) -> Values:
        return when(trip[0].equals(0), values, lambda: body([index(0)] * len(shape), values))

    return nest([2], carried, first_only, mark)


def tabulate(of: ir.Type, element: Callable[[list[Number]], ir.Value]) -> ir.Value:
    """A tensor of that type, with each element computed from its position."""

    def compute() -> ir.Value:
        return unwrap(element([Number(linalg.IndexOp(axis).result) for axis in range(of.rank)]))

    return structured.elementwise([], tensor.empty(of.shape, of.element_type), compute).result


def is_element(value: ir.Value) -> bool:
    return isinstance(value.type, ir.RankedTensorType) and value.type.rank == 0


def is_known(value: ir.Value) -> bool:
    """Whether this is an element that the host has without reading memory."""
    return is_element(value) and walk.holder(value).name in ("stablehlo.constant", "tensor.from_elements")


def note_scalars(op: ir.Operation, scalars: set[ir.Value]) -> None:
    """Add the elements that `op` computes, if it takes only such elements and known ones."""
    if not len(op.regions) and all(each in scalars or is_known(each) for each in op.operands):
        scalars.update(filter(is_element, op.results))
