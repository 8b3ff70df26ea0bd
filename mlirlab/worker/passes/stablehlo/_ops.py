"""Reading and building StableHLO's ops."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from mlir import ir
from mlir.dialects.tensor import ExtractSliceOp, InsertSliceOp
from numpy.typing import NDArray

from ...ir import diagnostics, elements, walk

DIALECTS = ("stablehlo.", "chlo.")
_DOT_FIELDS = [f"{side}_{role}_dimensions" for side in ("lhs", "rhs") for role in ("batching", "contracting")]


def named(module: ir.Operation, *names: str) -> list[ir.Operation]:
    """The StableHLO ops with these names, each before those around it."""
    return walk.named(module, *(f"stablehlo.{name}" for name in names))[::-1]


def attribute(op: ir.Operation, name: str) -> Any:
    """None if the op lacks it."""
    try:
        return op.attributes[name]
    except KeyError:
        return None


def flag(op: ir.Operation, name: str) -> bool:
    found = attribute(op, name)
    return found is not None and bool(found.value)


def word(op: ir.Operation, name: str) -> str:
    """The last word of an attribute such as `#stablehlo<fft_type FFT>`."""
    return str(attribute(op, name)).removesuffix(">").split()[-1]


def sizes(op: ir.Operation, name: str, rank: int) -> list[int]:
    """A window's sizes, strides or dilations, which are all 1 by default."""
    found = attribute(op, name)
    return [1] * rank if found is None else list(found)


def padding(op: ir.Operation, rank: int) -> list[list[int]]:
    """The low and the high padding of each dimension."""
    found = attribute(op, "padding")
    pairs: list[list[int]] = [[0, 0]] * rank if found is None or not rank else np.array(found).tolist()
    return pairs


def field(op: ir.Operation, name: str, key: str) -> list[int]:
    """The numbers under `key` in an attribute such as `#stablehlo.scatter<index_vector_dim = 1>`."""
    found = re.search(rf"\b{key} = (\[.*?\]|\d+)", str(attribute(op, name)))
    return [int(number) for number in re.findall(r"\d+", found[1])] if found else []


def dot_axes(op: ir.Operation, side: int) -> list[list[int]]:
    """The batch axes and the summed axes of that operand of a `dot_general`."""
    return [field(op, "dot_dimension_numbers", key) for key in _DOT_FIELDS[2 * side : 2 * side + 2]]


def set_dot_axes(op: ir.Operation, left: list[list[int]], right: list[list[int]]) -> None:
    fields = ", ".join(f"{key} = {axes}" for key, axes in zip(_DOT_FIELDS, left + right, strict=True) if axes)
    op.attributes["dot_dimension_numbers"] = ir.Attribute.parse(f"#stablehlo.dot<{fields}>")


def static_shape(op: ir.Operation, value: ir.Value) -> list[int]:
    if not value.type.has_static_shape:
        raise diagnostics.error_at(op, f"'{op.name}' can run only on static shapes, not on {value.type}.")
    return list(value.type.shape)


def tensor(shape: Sequence[int], element: ir.Type) -> ir.Type:
    return ir.RankedTensorType.get(list(shape), element)


def create(name: str, operands: Sequence[ir.Value], of: ir.Type | None = None, **attributes: Any) -> ir.Value:
    """The result of a new op, whose type is `of` or else that of the last operand."""
    converted = {key: _attribute(value) for key, value in attributes.items()}
    result = operands[-1].type if of is None else of
    return ir.Operation.create(f"stablehlo.{name}", [result], list(operands), converted).result


def _attribute(value: Any) -> ir.Attribute:
    if isinstance(value, ir.Attribute):
        return value
    if isinstance(value, int):
        return ir.IntegerAttr.get(ir.IntegerType.get_signless(64), value)
    return ir.Attribute.parse(value) if isinstance(value, str) else ir.DenseI64ArrayAttr.get(list(value))


def splat(of: ir.Type, number: float) -> ir.Value:
    """A constant of the tensor type `of`."""
    element = of.element_type
    if isinstance(element, ir.ComplexType):
        return convert(splat(tensor(of.shape, element.element_type), number), element)
    if isinstance(element, ir.FloatType):
        value = ir.DenseElementsAttr.get_splat(of, ir.FloatAttr.get(element, number))
    else:
        value = ir.Attribute.parse(f"dense<{int(number)}> : {of}")
    return create("constant", [], of, value=value)


def constant(values: NDArray[Any], element: ir.Type) -> ir.Value:
    """A constant of 32-bit or 64-bit floats."""
    contents = ir.DenseElementsAttr.get(np.ascontiguousarray(values, f"f{element.width // 8}"))
    return create("constant", [], tensor(values.shape, element), value=contents)


def integer_constant(value: ir.Value) -> int | None:
    """The value of a constant integer tensor of rank 0."""
    op = walk.producer(value)
    if op is None or op.name != "stablehlo.constant" or not isinstance(value.type.element_type, ir.IntegerType):
        return None
    found = re.match(r"dense<(-?\d+)>", str(attribute(op, "value")))
    return int(found[1]) if found else None


def convert(value: ir.Value, element: ir.Type) -> ir.Value:
    same = value.type.element_type == element
    return value if same else create("convert", [value], tensor(value.type.shape, element))


def compare(direction: str, left: ir.Value, right: ir.Value) -> ir.Value:
    booleans = tensor(left.type.shape, ir.IntegerType.get_signless(1))
    return create(
        "compare", [left, right], booleans, comparison_direction=f"#stablehlo<comparison_direction {direction}>"
    )


def reshape(value: ir.Value, shape: Sequence[int]) -> ir.Value:
    same = list(shape) == value.type.shape
    return value if same else create("reshape", [value], tensor(shape, value.type.element_type))


def transpose(value: ir.Value, order: Sequence[int]) -> ir.Value:
    if list(order) == sorted(order):
        return value
    of = tensor([value.type.shape[axis] for axis in order], value.type.element_type)
    return create("transpose", [value], of, permutation=order)


def transpose_matrices(value: ir.Value) -> ir.Value:
    *batch, rows, columns = range(value.type.rank)
    return transpose(value, [*batch, columns, rows])


def broadcast(value: ir.Value, shape: Sequence[int], axes: Sequence[int]) -> ir.Value:
    """`axes` are where the dimensions of `value` go."""
    return create("broadcast_in_dim", [value], tensor(shape, value.type.element_type), broadcast_dimensions=axes)


def pad(value: ir.Value, fill: ir.Value, pairs: Sequence[Sequence[int]], interior: Sequence[int] = ()) -> ir.Value:
    """`pairs` has the low and the high padding of each dimension. Negative padding cuts elements off."""
    interior = interior or [0] * len(pairs)
    if not any(map(any, (*pairs, interior))):
        return value
    shape = [
        size + sum(pair) + max(size - 1, 0) * gap
        for size, pair, gap in zip(value.type.shape, pairs, interior, strict=True)
    ]
    low, high = zip(*pairs, strict=True)
    of = tensor(shape, value.type.element_type)
    return create("pad", [value, fill], of, edge_padding_low=low, edge_padding_high=high, interior_padding=interior)


def corner(value: ir.Value, shape: Sequence[int]) -> ir.Value:
    """The first elements along each axis."""
    box = {"start_indices": [0] * len(shape), "limit_indices": shape, "strides": [1] * len(shape)}
    return create("slice", [value], tensor(shape, value.type.element_type), **box)


def part(value: ir.Value, box: Sequence[range]) -> ir.Value:
    """The elements at these positions along each axis."""
    of = tensor([len(each) for each in box], value.type.element_type)
    return value if of == value.type else ExtractSliceOp(of, value, [], [], [], *_bounds(box)).result


def with_part(value: ir.Value, box: Sequence[range], new: ir.Value) -> ir.Value:
    """A copy of `value` with `new` in place of that part."""
    return new if new.type == value.type else InsertSliceOp(new, value, [], [], [], *_bounds(box)).result


def _bounds(box: Sequence[range]) -> tuple[list[int], list[int], list[int]]:
    return [each.start for each in box], [len(each) for each in box], [each.step for each in box]


def complex_parts(value: ir.Value) -> list[ir.Value]:
    """The real and the imaginary part."""
    of = elements.like(value.type, value.type.element_type.element_type)
    return [create(name, [value], of) for name in ("real", "imag")]


def conjugate(value: ir.Value) -> ir.Value:
    if not isinstance(value.type.element_type, ir.ComplexType):
        return value
    real, imaginary = complex_parts(value)
    return create("complex", [real, create("negate", [imaginary])], value.type)


def only_op(region: ir.Region) -> str:
    """The name of the op, if all that the region does is to apply one to its arguments."""
    block = region.blocks[0]
    *ops, last = walk.children(block)
    is_plain = len(ops) == 1 and set(ops[0].operands) == set(block.arguments)
    return ops[0].name if is_plain and list(last.operands) == list(ops[0].results) else ""


def sort_axis(op: ir.Operation) -> int:
    dimension = attribute(op, "dimension")
    return int((-1 if dimension is None else dimension.value) % op.operands[0].type.rank)


def scan_axis_and_direction(op: ir.Operation) -> tuple[int, bool] | None:
    """The axis of a running reduction, and whether that runs backward."""
    of = op.operands[0].type
    if len(op.results) > 1 or not of.has_static_shape or op.results[0].type.shape != of.shape:
        return None
    if any(set(sizes(op, name, of.rank)) - {1} for name in ("window_strides", "base_dilations", "window_dilations")):
        return None
    window, pairs = sizes(op, "window_dimensions", of.rank), padding(op, of.rank)
    axes = [axis for axis in range(of.rank) if window[axis] != 1 or any(pairs[axis])]
    if len(axes) != 1 or window[axes[0]] != of.shape[axes[0]] or 0 not in pairs[axes[0]]:
        return None
    return axes[0], pairs[axes[0]][0] == 0


def reduce(name: str, values: ir.Value, initial: ir.Value, *axes: int) -> ir.Value:
    """Along these axes, with the op of that name."""
    shape = [size for each, size in enumerate(values.type.shape) if each not in axes]
    result, named = tensor(shape, initial.type.element_type), {"dimensions": ir.DenseI64ArrayAttr.get(list(axes))}
    op = ir.Operation.create("stablehlo.reduce", [result], [values, initial], named, regions=1)
    with ir.InsertionPoint(block := op.regions[0].blocks.append(initial.type, initial.type)):
        ir.Operation.create("stablehlo.return", [], [create(name, list(block.arguments))])
    return op.result
