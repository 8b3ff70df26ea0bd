"""Reading ops' operands and types."""

import math

from mlir import ir

from ...ir import walk
from ._emit import width

DYNAMIC = -(2**63)
RANKED = ir.MemRefType | ir.RankedTensorType
UNRANKED = ir.UnrankedMemRefType | ir.UnrankedTensorType


def segments(op: ir.Operation) -> list[list[ir.Value]]:
    """The operands of an op with several variadic groups, by group."""
    operands = iter(op.operands)
    return [[next(operands) for _ in range(count)] for count in op.attributes["operandSegmentSizes"]]


def integers(op: ir.Operation, name: str) -> list[int]:
    """An array attribute; empty if the op lacks it."""
    items = op.attributes[name] if name in op.attributes else ()  # noqa: SIM401 (the map has no `get`)
    return [item if isinstance(item, int) else item.value for item in items]


def reassociation(op: ir.Operation) -> list[list[int]]:
    return [[item.value for item in group] for group in op.attributes["reassociation"]]


def kept_dimensions(op: ir.Operation, shape: list[int]) -> list[int]:
    """Which of a slice's dimensions remain in `shape`, where those of size 1 may have been dropped."""
    kept: list[int] = []
    for dimension, size in enumerate(integers(op, "static_sizes")):
        if len(kept) < len(shape) and (size != 1 or shape[len(kept)] == 1):
            kept.append(dimension)
    return kept


def element_bytes(element: ir.Type) -> int:
    if isinstance(element, ir.VectorType):
        *rows, lanes = element.shape or [1]
        return math.prod(rows) * _power_of_two(lanes * element_bytes(element.element_type))
    if isinstance(element, ir.ComplexType):
        return 2 * element_bytes(element.element_type)
    return _power_of_two((width(element) + 7) // 8) if isinstance(element, ir.IntegerType | ir.FloatType) else 8


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


def is_sparse(value: ir.Value) -> bool:
    return isinstance(value.type, ir.RankedTensorType) and value.type.encoding is not None


def ranked(value: ir.Value) -> ir.Value:
    """The ranked value that an unranked one was cast from, if that can be seen; otherwise `value`."""
    if isinstance(value.type, UNRANKED) and (op := walk.producer(value)) and op.name in ("memref.cast", "tensor.cast"):
        return op.operands[0]
    return value
