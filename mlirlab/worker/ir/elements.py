"""Types, sizes and constants, for code that treats a scalar and a vector of them alike."""

import math

from mlir import ir
from mlir.dialects import arith, builtin

LOOSE_LEVEL = "loose_compressed"
"""The level of a sparse tensor that only upstream's runtime library lowers correctly."""


def scalar(of: ir.Type) -> ir.Type:
    """The innermost element type."""
    return scalar(of.element_type) if isinstance(of, ir.ShapedType) else of


def real(element: ir.Type) -> ir.Type:
    """The type of a complex number's parts. Any other type is its own."""
    return element.element_type if isinstance(element, ir.ComplexType) else element


def width(of: ir.Type) -> int:
    """A scalar's bits."""
    return 64 if isinstance(of, ir.IndexType) else int(of.width)


def element_bytes(element: ir.Type) -> int:
    """What it takes in memory, padding included."""
    if isinstance(element, ir.VectorType):
        *rows, lanes = element.shape or [1]
        return math.prod(rows) * power_of_two(lanes * element_bytes(element.element_type))
    if isinstance(element, ir.ComplexType):
        return 2 * element_bytes(element.element_type)
    return power_of_two((width(element) + 7) // 8) if isinstance(element, ir.IntegerType | ir.FloatType) else 8


def power_of_two(at_least: int) -> int:
    return 1 << max(at_least - 1, 0).bit_length()


def like(shaped: ir.Type, element: ir.Type) -> ir.Type:
    """`element`, in the shape of `shaped` if that is a vector or a tensor."""
    if isinstance(shaped, ir.VectorType):
        return ir.VectorType.get(shaped.shape, element, scalable=shaped.scalable_dims)
    return ir.RankedTensorType.get(shaped.shape, element) if isinstance(shaped, ir.RankedTensorType) else element


def integers(shaped: ir.Type, bits: int) -> ir.Type:
    return like(shaped, ir.IntegerType.get_signless(bits))


def attribute(of: ir.Type, number: float) -> ir.Attribute:
    return (ir.FloatAttr if isinstance(of, ir.FloatType) else ir.IntegerAttr).get(of, number)


def splat(of: ir.Type, number: float) -> ir.Value:
    element = scalar(of)
    value = attribute(element, number)
    return arith.constant(of, ir.DenseElementsAttr.get_splat(of, value) if of != element else value)


def reinterpret(value: ir.Value, to: ir.Type) -> ir.Value:
    """The same bits as another type. `arith` takes only signless integers, and LLVM knows no others."""
    if value.type == to:
        return value
    for target in (integers(to, scalar(to).width), to):
        if value.type != target:
            floats = any(isinstance(scalar(each), ir.FloatType) for each in (value.type, target))
            value = arith.bitcast(target, value) if floats else builtin.unrealized_conversion_cast([target], [value])
    return value


def is_tensor(of: ir.Type) -> bool:
    return isinstance(of, ir.RankedTensorType | ir.UnrankedTensorType)


def is_sparse(value: ir.Value) -> bool:
    return isinstance(value.type, ir.RankedTensorType) and value.type.encoding is not None
