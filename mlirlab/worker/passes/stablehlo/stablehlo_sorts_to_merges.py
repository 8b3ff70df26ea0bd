"""Expand `stablehlo.sort` and `chlo.top_k` to a stable merge sort whose every round is parallel, for GPUs.

Each iteration of a round makes a few elements of a merged run. A binary search, known as the merge path, tells it where
in the two shorter runs to start. For `top_k`, a run keeps only its first `k` elements.

While a row is sorted, its element `i` lies at `[i % share, i // share]`, where `share` is how many an iteration makes.
So neighbouring threads always write neighbours in memory, which is what a round's time depends on.

Before:

    func.func @f(%x: tensor<8xi32>) -> tensor<8xi32> {
      %r = "stablehlo.sort"(%x) ({
      ^bb0(%a: tensor<i32>, %b: tensor<i32>):
        %less = stablehlo.compare LT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.return %less : tensor<i1>
      }) {dimension = 0} : (tensor<8xi32>) -> tensor<8xi32>
      return %r : tensor<8xi32>
    }

After:

    ...
    scf.for ...
    scf.while ...
    stablehlo.compare ...
    tensor.insert ...
    } {mlirlab.independent}
    ...
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from mlir import ir

from ....protocol import marks
from ...ir import build, numbers, walk
from ...ir.elements import power_of_two
from ...ir.numbers import Number
from . import _loops, _ops
from ._loops import Values

_THREADS, _LONGEST_SHARE = 2**17, 4
"""With more elements than threads, each takes several, which share one search."""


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

    shape, axis = op.operands[0].type.shape, _ops.sort_axis(op)
    return _Merges(shape, axis, shape[axis], precedes).sorted(list(op.operands))


def _top_k(op: ir.Operation) -> Values:
    shape, kept = op.operands[0].type.shape, op.results[0].type.shape
    axis = len(shape) - 1
    positions = _ops.create("iota", [], _ops.tensor(shape, op.results[1].type.element_type), iota_dimension=axis)
    merges = _Merges(shape, axis, kept[axis], lambda first, second: _loops.is_greater(first[0], second[0]))
    return merges.sorted([op.operands[0], positions])


@dataclass
class _Merges:
    shape: list[int]
    axis: int
    kept: int
    """How many elements at the start of a run matter."""
    precedes: Callable[[Values, Values], Number]

    @property
    def _share(self) -> int:
        return min(power_of_two(math.prod(self.shape) // (2 * _THREADS) + 1), _LONGEST_SHARE)

    def sorted(self, tensors: Values) -> Values:
        """The elements that are kept."""
        count, tensors = len(tensors), [self._spread(each) for each in tensors]

        def merge_twice(trip: Number, tensors: Values) -> Values:
            scratch = self._round(trip * 2, tensors[:count], tensors[count:])
            return self._round(trip * 2 + 1, scratch, tensors[:count]) + scratch

        trips = ((self.shape[self.axis] - 1).bit_length() + 1) // 2
        merged = _loops.loop(0, trips, [*tensors, *map(_loops.empty_like, tensors)], merge_twice)
        return [self._gathered(each) for each in merged[:count]]

    def _place(self, row: list[Number], position: Number) -> list[Number]:
        position = position.at_most(self.shape[self.axis] - 1)
        return [*row, position % self._share, position // self._share]

    def _spread(self, given: ir.Value) -> ir.Value:
        rows, axis = list(self.shape), self.axis
        length = rows.pop(axis)

        def element(at: list[Number]) -> ir.Value:
            *row, offset, number = at
            position = (number * self._share + offset).at_most(length - 1)
            return _loops.read(given, [*row[:axis], position, *row[axis:]])

        shape = [*rows, self._share, -(-length // self._share)]
        return _loops.tabulate(_ops.tensor(shape, given.type.element_type), element)

    def _gathered(self, spread: ir.Value) -> ir.Value:
        axis = self.axis
        of = _ops.tensor([*self.shape[:axis], self.kept, *self.shape[axis + 1 :]], spread.type.element_type)
        return _loops.tabulate(of, lambda at: _loops.read(spread, self._place([*at[:axis], *at[axis + 1 :]], at[axis])))

    def _round(self, number: Number, sources: Values, targets: Values) -> Values:
        """`targets`, with each pair of runs of `2 ** number` elements of `sources` merged into one."""
        rows, width = list(self.shape), 1 << number
        length, share = rows.pop(self.axis), self._share
        pairs, shares = (
            (numbers.index(length - 1) >> number + 1) + 1,
            ((width * 2).at_most(self.kept) + (share - 1)) // share,
        )

        def merge_share(counters: list[Number], targets: Values) -> Values:
            *row, pair, part = counters

            def read(position: Number) -> Values:
                return [_loops.read(each, self._place(row, position)) for each in sources]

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
                chosen, place = (
                    [_loops.pick(from_right, sides[0][0], sides[1][0]), *others],
                    self._place(row, start + position),
                )
                written = [_loops.write(*pair, place) for pair in zip(chosen, carried[1:], strict=True)]
                return [numbers.where(from_right, left, left + 1).value, *written]

            taken, _ = numbers.repeat([first - first.at_most(rights), first.at_most(lefts)], Number.below, halve)
            return _loops.loop(first, (first + share).at_most(total), [taken.value, *targets], take_one)[1:]

        return _loops.nest([*rows, pairs, shares], targets, merge_share, marks.INDEPENDENT)
