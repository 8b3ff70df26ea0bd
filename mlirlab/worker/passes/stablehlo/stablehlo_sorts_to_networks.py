"""Expand a `stablehlo.sort` by one key of up to 32 bits, and `chlo.top_k`, to a sorting network on vectors.

A key and its position are packed into the bits of an `f64`, which makes the sort stable, and each exchange a minimum or
a maximum. The network is Batcher's merge exchange, which takes any length. The operands then follow the positions.
For `top_k`, only the elements that beat the last of the best so far are collected, and sorted now and then.

Before:

    func.func @f(%x: tensor<99xi32>) -> tensor<99xi32> {
      %r = "stablehlo.sort"(%x) ({
      ^bb0(%a: tensor<i32>, %b: tensor<i32>):
        %less = stablehlo.compare LT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.return %less : tensor<i1>
      }) {dimension = 0} : (tensor<99xi32>) -> tensor<99xi32>
      return %r : tensor<99xi32>
    }

After:

    ...
    scf.for ...
    arith.shli ...
    vector.transfer_read ...
    arith.select ...
    vector.transfer_write ...
"""

import math

from mlir import ir

from ...ir import build, elements, numbers, walk
from ...ir.numbers import Number, where
from . import _loops, _ops, _routines, _sort_keys
from ._loops import Index, Values
from ._routines import Array, Variable, each_of, loop, when

_LONGEST = 2**21
"""The network's work grows as n log² n, so that a merge sort overtakes it."""
_FEW = 64
"""So many keys are quicker to compare each with each, since a round of the network waits for the one before."""
_LANES, _SCANNED = 8, 16
"""The lanes of a vector of packed keys, and of one of the elements that `top_k` scans."""


def run(module: ir.Operation) -> None:
    for op in walk.named(module, "stablehlo.sort", "chlo.top_k")[::-1]:
        if op.operands[0].type.has_static_shape and 0 not in op.results[0].type.shape:
            with build.before(op):
                results = _sort(op) if op.name == "stablehlo.sort" else _top_k(op)
            if results:
                build.replace(op, *results)


def _sort(op: ir.Operation) -> Values:
    """Nothing if the op does not suit a network."""
    rows, axis = list(op.operands[0].type.shape), _ops.sort_axis(op)
    length, comparison = rows.pop(axis), _sort_keys.comparison_of_keys(op.regions[0].blocks[0])
    if comparison is None or not 1 < length <= _LONGEST:
        return []
    sources = [Array(each, lanes=1) for each in op.operands]
    results = [Array.empty(each.shape, each.element, lanes=1) for each in sources]
    with each_of(rows, 20 * length, *results) as row:

        def at(position: Number) -> tuple[Number, ...]:
            return *row[:axis], position, *row[axis:]

        keys = _Keys(length)
        with loop(0, length, keys.halves) as position:
            given = [_loops.wrap(each[at(position)].value) for each in sources]
            keys[position] = _sort_keys.of_elements(comparison, given, position).as_type(keys.halves.element)
        keys.sort(length)
        with loop(0, length, *results) as rank:
            position = keys.position(rank, length)
            for source, result in zip(sources, results, strict=True):
                result[at(rank)] = source[at(position)]
    return [each.value for each in results]


def _top_k(op: ir.Operation) -> Values:
    """Nothing if the op does not suit a network."""
    *rows, length = op.operands[0].type.shape
    kept = op.results[0].type.shape[-1]
    capacity = elements.power_of_two(2 * kept + _SCANNED)
    is_short = length < 2**_sort_keys.POSITION_BITS and min(capacity, length) <= _LONGEST
    if not is_short or str(op.operands[0].type.element_type) not in _sort_keys.SIGNED_KEYS:
        return []
    source = Array(op.operands[0], lanes=_SCANNED)
    values, positions = (Array.empty(each.type.shape, each.type.element_type) for each in op.results)
    with each_of(rows, length + 100 * kept, values, positions) as row:
        keys, count = _Keys(min(capacity, length)), Variable(0)
        # What is less than `least` can no longer be among the best. `limit` is that element, packed.
        lowest = -math.inf if _sort_keys.is_float(source.value) else -(2 ** (source.element.width - 1))
        least, limit = Variable(source.constant(lowest)), Variable(keys.halves.constant(math.inf))
        with source.vectors(0, length, *keys.state, count, least, limit) as start:
            all_less = _routines.across("and", source.load(*row, start) < source.splat(least))
            end = (start + source.lanes).at_most(length)
            with when(~all_less, keys.halves, count), loop(start, end, keys.halves, count) as position:
                entry = _loops.wrap(source[*row, position].value)
                key = _sort_keys.packed(entry, position, is_descending=True).as_type(keys.halves.element)
                keys[count] = key
                count.set(count + (key < limit).to(count.type))
            is_due = (count > capacity - source.lanes) | (start + source.lanes >= length)
            with when(is_due, *keys.state, count, least, limit):
                keys.sort(count)
                count.set(kept)
                limit.set(keys[kept - 1])
                least.set(source[*row, keys.position(kept - 1, length)])
        with loop(0, kept, values, positions) as rank:
            position = keys.position(rank, length)
            values[*row, rank], positions[*row, rank] = source[*row, position], position.to(positions.element)
    return [values.value, positions.value]


class _Keys:
    """Packed keys. Each round of the network goes from one of two rows to the other, and `side` is the latest.

    A vector of minus infinity lies before the keys and one of infinity after them, so that every key has a partner.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity, self.side = capacity, Variable(0)
        self.halves = Array.padded([2, capacity + 2 * _LANES], ir.F64Type.get(), _LANES)
        self.state: list[_routines.State] = [self.halves, self.side]

    def __getitem__(self, rank: Index) -> Number:
        return self.halves[self.side & 1, rank + _LANES]

    def __setitem__(self, rank: Number, key: Number) -> None:
        self.halves[self.side & 1, rank.at_most(self.capacity) + _LANES] = key

    def position(self, rank: Index, length: int) -> Number:
        return _sort_keys.position_in(self[rank], length)

    def sort(self, count: Index) -> None:
        (self._count_ranks if self.capacity <= _FEW else self._exchange)(_loops.index(count).at_most(self.capacity))

    def _count_ranks(self, count: Number) -> None:
        """A key's place is the number of lesser ones."""
        halves, ranks = self.halves, Array.padded([self.capacity], numbers.integer(64), _LANES)
        halves.store(halves.splat(math.inf), self.side & 1, count + _LANES)
        with halves.vectors(0, count, ranks) as start:
            own, lesser = halves.load(self.side & 1, start + _LANES), Variable(ranks.splat(0))
            with loop(0, count, lesser) as other:
                lesser.set(lesser + (halves.splat(self[other]) < own).to(ranks.element))
            ranks.store(lesser, start)
        with loop(0, count, halves) as old:
            halves[~self.side & 1, ranks[old].to(count.type).at_most(self.capacity) + _LANES] = self[old]
        self.side.set(~self.side & 1)

    def _exchange(self, count: Number) -> None:
        """Algorithm M in section 5.2.2 of Knuth's The Art of Computer Programming."""
        halves = self.halves
        for side in range(2):
            halves.store(halves.splat(-math.inf), side, 0)
            halves.store(halves.splat(math.inf), side, count + _LANES)
        bits = (self.capacity - 1).bit_length()
        with loop(0, bits, *self.state) as phase, loop(0, phase + 1, *self.state) as round_:
            bit, is_first = 1 << bits - 1 - phase, round_.equals(0)
            distance = where(is_first, bit, (1 << bits - round_) - bit).at_most(self.capacity)
            mask, low = (
                _routines.splat(each.to(numbers.integer(64)), _LANES) for each in (bit, where(is_first, 0, bit))
            )
            source, target = self.side & 1, ~self.side & 1
            with halves.vectors(0, count, halves) as start:
                own = halves.load(source, start + _LANES)
                above = halves.load(source, (start + distance).at_most(count) + _LANES)
                below = halves.load(source, start + _LANES - distance.at_most(start + _LANES))
                lesser, greater = where(above < own, above, own), where(below > own, below, own)
                halves.store(where((halves.columns(start) & mask).equals(low), lesser, greater), target, start + _LANES)
            self.side.set(target)
