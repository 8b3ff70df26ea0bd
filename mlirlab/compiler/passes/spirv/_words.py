"""Accesses to memory that Vulkan holds as an array of words. Elements of less than 32 bits share a word."""

from collections.abc import Callable

from mlir import ir
from mlir.dialects import arith, memref

from ...ir.diagnostics import error_at
from ..sim._combining import combine
from . import _control
from ._kernels import PRIVATE, Array
from ._numbers import Number, constant, from_words, integer, width_of

_NATIVE = {
    "addi": "IAdd", "assign": "Exchange", "maxu": "UMax", "minu": "UMin",
    "andi": "And", "ori": "Or", "xori": "Xor",
}


def size_of(kind: ir.Type) -> int:
    """The bytes that a scalar takes in memory."""
    return max(1 << (width_of(kind) - 1).bit_length(), 8) // 8


def word_type(accesses: list[tuple[ir.Type, bool]]) -> ir.Type:
    """The words that suit accesses of these types, each of which is atomic or not."""
    kind = accesses[0][0]
    if isinstance(kind, ir.F32Type | ir.F64Type) and all(each == (kind, False) for each in accesses):
        return kind
    return integer(64 if all(size_of(each) == 8 for each, _ in accesses) else 32)


class Element:
    """The element of type `kind` at a position, which counts such elements."""

    def __init__(self, array: Array, kind: ir.Type, position: Number) -> None:
        self._array, self._kind, self._size = array, kind, size_of(kind)
        self._is_split = self._size * 8 > array.kind.width
        self._position = position * 2 if self._is_split else position
        if self._size < 4:
            self._position = position >> 3 - self._size
            self._shift = (position & 4 // self._size - 1) * (8 * self._size)

    def _decode(self, word: Number) -> Number:
        if word.type == self._kind:
            return word
        word = word >> self._shift if self._size < 4 else word
        if width_of(self._kind) == 1:
            return (word & 0xFF).differs(0).as_type(self._kind)
        return word.to(integer(width_of(self._kind))).as_type(self._kind)

    def _encode(self, number: Number) -> Number:
        """The number in its place in a word, with zeros around it. As on the CPU, an `i4` fills its byte."""
        if number.type == self._array.kind:
            return number
        signed = isinstance(self._kind, ir.IntegerType) and number.width > 1 and not self._kind.is_unsigned
        word = number.bits().to(integer(8 * self._size), signed).to(self._array.kind)
        return word << self._shift if self._size < 4 else word

    def _others(self) -> Number:
        """The bits of the word that are not this element's."""
        return ~((256**self._size - 1) << self._shift)

    def load(self) -> Number:
        if self._is_split:
            return from_words([self._array[self._position], self._array[self._position + 1]], self._kind)
        return self._decode(self._array[self._position])

    def store(self, number: Number) -> None:
        array, position = self._array, self._position
        if self._is_split:
            array[position], array[position + 1] = number.bits().to(integer(64), signed=True).words()
        elif self._size >= 4:
            array[position] = self._encode(number)
        elif array.space == PRIVATE:
            array[position] = array[position] & self._others() | self._encode(number)
        else:
            # Other threads may be writing the rest of the word.
            placed = self._encode(number)
            array.atomic("And", position, self._others() | placed)
            array.atomic("Or", position, placed)

    def modify(self, op: ir.Operation) -> Number:
        """Do what a `memref.atomic_rmw` or a `memref.generic_atomic_rmw` does."""
        if self._is_split and self._array.space != PRIVATE:
            raise error_at(op, "Vulkan cannot do 64-bit atomics on memory that is also accessed as a narrower type.")
        if not isinstance(op.opview, memref.AtomicRMWOp):
            return self._update(lambda old: _apply_body(op, old))
        name, operand = arith.AtomicRMWKind(op.attributes["kind"].value).name, Number(op.operands[0])
        if name in _NATIVE and operand.width == self._array.kind.width and self._array.space != PRIVATE:
            return self._decode(self._array.atomic(_NATIVE[name], self._position, self._encode(operand)))
        return self._update(lambda old: Number(combine(name, old.value, operand.value)))

    def _update(self, change: Callable[[Number], Number]) -> Number:
        if self._array.space == PRIVATE:
            self.store(change(old := self.load()))
            return old

        def attempt(expected: Number, _: Number) -> list[Number]:
            wanted = self._encode(change(self._decode(expected)))
            wanted = expected & self._others() | wanted if self._size < 4 else wanted
            found = self._array.atomic("CompareExchange", self._position, wanted, expected)
            return [found, found.differs(expected)]

        start = [self._array[self._position], constant(integer(1), True)]
        return self._decode(_control.repeat(start, lambda _, again: again, attempt)[0])


def _apply_body(op: ir.Operation, old: Number) -> Number:
    holder = op.clone().operation
    result = _control.splice(holder.regions[0], [old.value])[0]
    holder.erase()
    return Number(result)
