"""Expand `stablehlo.sort` and `chlo.top_k` to a stable merge sort whose every round is parallel, for GPUs.

Each iteration of a round makes a few elements of a merged run. A binary search, known as the merge path, tells it where
in the two shorter runs to start. For `top_k`, a run keeps only its first `k` elements. A sort by one key of up to
32 bits merges only packed keys.

While a row is sorted, its element `i` lies at `[i % share, i // share]`, where `share` is how many an iteration makes.
So neighbouring threads always write neighbours in memory.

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
    scf.while ...
    arith.cmpi slt, ...
    tensor.insert ...
    } {mlirlab.independent}
    ...
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

from mlir import ir
from mlir.dialects import bufferization

from ....protocol import marks
from ...ir import build, numbers, walk
from ...ir.elements import power_of_two
from ...ir.numbers import Number
from . import _loops, _ops, _sort_keys
from ._loops import Values

_THREADS, _LONGEST_SHARE = 2**17, 4
"""With more elements than threads, each takes several, which share one search."""
_FIRST_RUN = 16


def run(module: ir.Operation) -> None:
    for op in walk.named(module, "stablehlo.sort", "chlo.top_k")[::-1]:
        if op.operands[0].type.has_static_shape and 0 not in op.results[0].type.shape:
            with build.before(op):
                results = _sort(op) if op.name == "stablehlo.sort" else _top_k(op)
            build.replace(op, *results)


def _sort(op: ir.Operation) -> Values:
    def precedes(first: Values, second: Values) -> Number:
        pairs = zip(first, second, strict=True)
        return Number(_loops.unwrap(_loops.apply(op.regions[0], [each for pair in pairs for each in pair])[0]))

    shape, axis, tensors = op.operands[0].type.shape, _ops.sort_axis(op), list(op.operands)
    comparison = _sort_keys.comparison_of_keys(op.regions[0].blocks[0])
    if comparison is None or shape[axis] >= 2**_sort_keys.POSITION_BITS:
        return _Merges(shape, axis, shape[axis], precedes).sorted(tensors)
    return _Merges(shape, axis, shape[axis]).sorted_by(tensors, functools.partial(_sort_keys.of_elements, comparison))


def _top_k(op: ir.Operation) -> Values:
    values, kept = op.operands[0], op.results[0].type.shape[-1]
    shape, axis = values.type.shape, values.type.rank - 1
    positions = _ops.create("iota", [], _ops.tensor(shape, op.results[1].type.element_type), iota_dimension=axis)
    merges = _Merges(shape, axis, kept, lambda first, second: _loops.is_greater(first[0], second[0]))
    return merges.sorted([values, positions])


def _is_less(first: Values, second: Values) -> Number:
    return Number(_loops.unwrap(first[0])) < Number(_loops.unwrap(second[0]))


def _in_order(keys: list[Number]) -> list[Number]:
    """Batcher's odd-even merge sort, of a power of two of keys."""

    def merged(runs: list[Number]) -> list[Number]:
        if len(runs) == 2:
            return [runs[0].apply(f"arith.{name}si", runs[1]) for name in ("min", "max")]
        evens, odds = merged(runs[::2]), merged(runs[1::2])
        return [evens[0], *(key for pair in zip(odds, evens[1:], strict=False) for key in merged([*pair])), odds[-1]]

    half = len(keys) // 2
    return merged(_in_order(keys[:half]) + _in_order(keys[half:])) if half else keys


@dataclass
class _Merges:
    shape: list[int]
    axis: int
    kept: int
    """How many elements at the start of a run matter."""
    precedes: Callable[[Values, Values], Number] = _is_less

    @property
    def _share(self) -> int:
        return min(power_of_two(math.prod(self.shape) // (2 * _THREADS) + 1), _LONGEST_SHARE)

    @property
    def _rows(self) -> list[int]:
        return self.shape[: self.axis] + self.shape[self.axis + 1 :]

    @property
    def _length(self) -> int:
        return self.shape[self.axis]

    def sorted(self, tensors: Values) -> Values:
        """The elements that are kept."""

        def spread(given: ir.Value) -> ir.Value:
            of = self._spread_type(given.type.element_type)
            return _loops.tabulate(of, lambda at: self._read(given, at[:-2], at[-1] * self._share + at[-2]))

        merged = self._merged(list(map(spread, tensors)), 1)
        return [self._result(each, functools.partial(self._read_spread, each)) for each in merged]

    def sorted_by(self, tensors: Values, key: Callable[[Values, Number], Number]) -> Values:
        """The same by packed keys, of which an iteration sorts the first runs in registers. The elements follow."""
        run = min(_FIRST_RUN, power_of_two(self._length))

        def sort_run(counters: list[Number], targets: Values) -> Values:
            *row, number = counters
            positions = [number * run + offset for offset in range(run)]
            keys = [key([self._read(each, row, at) for each in tensors], at) for at in positions]
            keys = [numbers.where(at < self._length, each, 2**63 - 1) for at, each in zip(positions, keys, strict=True)]
            entries = [_loops.wrap(each.value) for each in _in_order(keys)]
            return [_loops.write_all(targets[0], entries, [self._place(row, at) for at in positions])]

        empty = bufferization.alloc_tensor(self._spread_type(numbers.integer(64)), [])
        runs = _loops.parallel([*self._rows, -(-self._length // run)], [empty], sort_run, marks.INDEPENDENT)
        [merged] = self._merged(runs, run)

        def follower(source: ir.Value, row: list[Number], rank: Number) -> ir.Value:
            found = Number(_loops.unwrap(self._read_spread(merged, row, rank)))
            return self._read(source, row, _sort_keys.position_in(found, self._length))

        return [self._result(each, functools.partial(follower, each)) for each in tensors]

    def _spread_type(self, element: ir.Type) -> ir.Type:
        return _ops.tensor([*self._rows, self._share, -(-self._length // self._share)], element)

    def _place(self, row: list[Number], position: Number) -> list[Number]:
        position = position.at_most(self._length - 1)
        return [*row, position % self._share, position // self._share]

    def _read_spread(self, spread: ir.Value, row: list[Number], position: Number) -> ir.Value:
        return _loops.read(spread, self._place(row, position))

    def _read(self, given: ir.Value, row: list[Number], position: Number) -> ir.Value:
        return _loops.read(given, [*row[: self.axis], position.at_most(self._length - 1), *row[self.axis :]])

    def _result(self, like: ir.Value, element: Callable[[list[Number], Number], ir.Value]) -> ir.Value:
        axis = self.axis
        of = _ops.tensor([*self._rows[:axis], self.kept, *self._rows[axis:]], like.type.element_type)
        return _loops.tabulate(of, lambda at: element([*at[:axis], *at[axis + 1 :]], at[axis]))

    def _merged(self, tensors: Values, run: int) -> Values:
        """From sorted runs of that length, a power of two."""
        count, first, end = len(tensors), (run - 1).bit_length(), (self._length - 1).bit_length()

        def merge_twice(number: Number, tensors: Values) -> Values:
            scratch = self._round(number, tensors[:count], tensors[count:])
            return self._round(number + 1, scratch, tensors[:count]) + scratch

        return _loops.loop(first, end, [*tensors, *map(_loops.empty_like, tensors)], merge_twice, 2)[:count]

    def _round(self, number: Number, sources: Values, targets: Values) -> Values:
        """`targets`, with each pair of runs of `2 ** number` elements of `sources` merged into one."""
        length, share, width = self._length, self._share, 1 << number
        pairs, shares = (
            (numbers.index(length - 1) >> number + 1) + 1,
            ((width * 2).at_most(self.kept) + (share - 1)) // share,
        )

        def merge_share(counters: list[Number], targets: Values) -> Values:
            *row, pair, part = counters

            def read(position: Number) -> Values:
                return [self._read_spread(each, row, position) for each in sources]

            start = pair * width * 2
            middle = (start + width).at_most(length)
            lefts, rights = (middle - start).at_most(self.kept), (length - middle).at_most(width).at_most(self.kept)
            total = (lefts + rights).at_most(self.kept)
            first = (part * share).at_most(total)

            def halve(low: Number, high: Number) -> list[Number]:
                """The bounds are on how many of the `first` merged elements come from the left run."""
                guess = (low + high) >> 1
                too_many = self.precedes(read(middle + first - guess - 1), read(start + guess))
                return [numbers.where(too_many, low, guess + 1), numbers.where(too_many, guess, high)]

            def take_one(position: Number, carried: Values) -> Values:
                left = Number(carried[0])
                right = position - left
                sides = read(middle + right), read(start + left)
                from_right = (left >= lefts) | (right < rights) & self.precedes(*sides)
                _, *others = read(numbers.where(from_right, middle + right, start + left))
                chosen = [_loops.pick(from_right, sides[0][0], sides[1][0]), *others]
                place = self._place(row, start + position)
                written = [_loops.write(*pair, place) for pair in zip(chosen, carried[1:], strict=True)]
                return [numbers.where(from_right, left, left + 1).value, *written]

            taken, _ = numbers.repeat([first - first.at_most(rights), first.at_most(lefts)], Number.below, halve)
            return _loops.loop(first, (first + share).at_most(total), [taken.value, *targets], take_one)[1:]

        return _loops.nest([*self._rows, pairs, shares], targets, merge_share, marks.INDEPENDENT)
