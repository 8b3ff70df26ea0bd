"""A key of up to 32 bits and its position, packed into one integer. Sorting those is stable, and quick to compare."""

import functools

from mlir import ir

from ...ir import numbers, walk
from ...ir.numbers import Number
from . import _loops, _ops
from ._loops import Values

POSITION_BITS = 29
SIGNED_KEYS = ("f32", "f16", "bf16", "i32", "i16", "i8")
_KEYS = (*SIGNED_KEYS, "ui32", "ui16", "ui8", "i1")


def comparison_of_keys(comparator: ir.Block) -> ir.Operation | None:
    """The op that gives the result, if it compares a key of the first elements with the same key of the second."""
    arguments = list(comparator.arguments)
    partners = dict(zip(arguments[::2], arguments[1::2], strict=True))

    @functools.cache
    def correspond(first: ir.Value, second: ir.Value) -> bool:
        if first in arguments:
            return bool(first in partners and partners[first] == second)
        one, other = walk.producer(first), walk.producer(second)
        if one is None or other is None or one.block != comparator:
            return bool(first == second)
        is_same = len(one.results) == 1 and not len(one.regions) and _description(one) == _description(other)
        return is_same and all(map(correspond, one.operands, other.operands))

    last = walk.producer(walk.terminator(comparator).operands[0])
    if last is None or last.name != "stablehlo.compare" or last.block != comparator:
        return None
    key = last.operands[0]
    is_order = _ops.word(last, "comparison_direction") in ("LT", "GT") and str(key.type.element_type) in _KEYS
    return last if is_order and correspond(*last.operands) else None


def _description(op: ir.Operation) -> object:
    return op.name, len(op.operands), op.results[0].type, {name: op.attributes[name] for name in op.attributes}


def is_float(value: ir.Value) -> bool:
    return isinstance(value.type.element_type, ir.FloatType)


def packed(key: ir.Value, position: Number, is_descending: bool) -> Number:
    """An `i64` that is less for an element that is to come earlier. Its bits are those of a positive `f64` too."""
    wide = numbers.integer(64)
    if is_float(key):
        bits = Number(_loops.unwrap(key)).bits().to(wide, signed=True)
        order = bits ^ (bits.signed_shift(63) >> 33)
    else:
        order = Number(_loops.unwrap(_ops.convert(key, wide)))
    order = -order if is_descending else order
    return (order << POSITION_BITS) + 2**62 + position.to(wide)


def of_elements(comparison: ir.Operation, elements: Values, position: Number) -> Number:
    """The packed key of the operands' elements at one position of a sort."""
    given = [each for each in elements for _ in range(2)]
    key = _loops.apply(comparison.parent.regions[0], given, comparison)[0]
    if is_float(key) and "TOTALORDER" not in str(_ops.attribute(comparison, "compare_type")):
        key = _ops.create("add", [key, _ops.splat(key.type, 0)])  # The two zeros are equal.
    return packed(key, position, is_descending=_ops.word(comparison, "comparison_direction") == "GT")


def position_in(key: Number, length: int) -> Number:
    """Where that key came from. The bound changes nothing, but spares a check."""
    position: Number = key.bits() & 2**POSITION_BITS - 1
    return position.to(ir.IndexType.get()).at_most(length - 1)
