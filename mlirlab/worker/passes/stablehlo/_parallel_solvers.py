"""Substitution and Cholesky's factorisation for GPUs: a sequence of steps, each of which is parallel.

A step finishes a few rows or columns, and subtracts their share from the rest. Every iteration works out the small
triangle on the diagonal for itself, which is quicker than waiting for one that did.
"""

from collections.abc import Callable

from mlir import ir

from ....protocol import marks
from ...ir import elements
from ...ir.numbers import Number
from . import _loops, _ops
from ._loops import Values

BLOCK = 8
Terms = Callable[[ir.Value, list[Number], Number], Values]
"""From the matrices, the batch and a row or column, its entries in a block."""


def minus_product(value: ir.Value, left: ir.Value, right: ir.Value) -> ir.Value:
    return _ops.create("subtract", [value, _ops.create("multiply", [left, right])])


def root_of_pivot(pivot: ir.Value) -> ir.Value:
    """NaN if it is not positive."""
    element = pivot.type.element_type
    square = _ops.convert(pivot, elements.real(element))
    is_positive = _ops.compare("GT", square, _ops.splat(square.type, 0))
    root = _ops.create("select", [is_positive, _ops.create("sqrt", [square]), _ops.splat(square.type, float("nan"))])
    return _ops.convert(root, element)


def minus_products(value: ir.Value, lefts: Values, rights: Values) -> ir.Value:
    for left, right in zip(lefts, rights, strict=False):
        value = minus_product(value, left, right)
    return value


def _over(value: ir.Value, pivot: ir.Value) -> ir.Value:
    """A division takes long, and this one need not wait for the value."""
    return _ops.create("multiply", [value, _ops.create("divide", [_ops.splat(pivot.type, 1), pivot])])


def substitute(a: ir.Value, b: ir.Value, is_lower: bool, has_unit_diagonal: bool) -> ir.Value:
    """The `x` for which `a @ x = b`."""
    *batches, size, columns = b.type.shape
    width = min(size, BLOCK)

    def row(count: Number) -> Number:
        """What is computed beyond the last row is never used."""
        return (count if is_lower else size - 1 - count).at_most(size - 1)

    def step(first: Number, tensors: Values) -> Values:
        def update(counters: list[Number], tensors: Values) -> Values:
            (*batch, count, column), (rest, x) = counters, tensors
            own, block = [*batch, row(count), column], [row(first + offset) for offset in range(width)]

            def solve_and_store() -> Values:
                *triangle, factors = _triangle(lambda at, term: _loops.read(a, [*batch, at, term]), block, row(count))
                *rights, right = (_loops.read(rest, [*batch, at, column]) for at in (*block, row(count)))
                known: Values = []
                for entries, value in zip(triangle, rights, strict=True):
                    value = minus_products(value, entries, known)
                    known.append(value if has_unit_diagonal else _over(value, entries[-1]))
                chosen = known[0]
                for offset, value in enumerate(known[1:], 1):
                    chosen = _loops.pick(count.equals(first + offset), value, chosen)
                is_later = count >= first + width
                return [
                    _loops.write_if(is_later, minus_products(right, factors, known), rest, own),
                    _loops.write_if(~is_later, chosen, x, own),
                ]

            return _loops.when(count >= first, tensors, solve_and_store)

        return _loops.nest([*batches, size, columns], tensors, update, marks.INDEPENDENT)

    return _loops.loop(0, size, [b, _loops.empty_like(b)], step, width)[1]


def _triangle(entry: Callable[[Number, Number], ir.Value], block: list[Number], row: Number) -> list[Values]:
    """The block's rows up to the diagonal, and then one more row across it.

    All are read before any arithmetic, since a GPU starts no load until the divisions before it have ended.
    """
    return [[entry(at, column) for column in block[: count + 1]] for count, at in enumerate([*block, row])]


def factorise(a: ir.Value) -> ir.Value:
    """The lower factor, from the lower triangle of `a`. Neighbouring threads take neighbouring rows of a transpose."""
    *batches, size, _ = a.type.shape
    width = min(size, BLOCK)

    def step(first: Number, tensors: Values) -> Values:
        rest, factor = tensors
        block = [(first + offset).at_most(size - 1) for offset in range(width)]

        def finish_row(counters: list[Number], carried: Values) -> Values:
            *batch, row = counters

            def compute() -> Values:
                *given, across = _triangle(lambda at, column: _loops.read(rest, [*batch, column, at]), block, row)
                triangle: list[Values] = []
                for each in given:
                    entries = _row_of_factor(each, triangle)
                    triangle.append([*entries, root_of_pivot(minus_products(each[-1], entries, _conjugates(entries)))])
                own = _row_of_factor(across, triangle)
                for offset, column in enumerate(block):
                    entry = _loops.pick(row.equals(column), triangle[offset][-1], own[offset])
                    own[offset] = _loops.pick(row < column, _ops.splat(entry.type, 0), entry)
                return [_loops.write_all(carried[0], own, [[*batch, column, row] for column in block])]

            return _loops.when(row >= first, carried, compute)

        [factor] = _loops.nest([*batches, size], [factor], finish_row, marks.INDEPENDENT)

        def entries(_: ir.Value, batch: list[Number], at: Number) -> Values:
            return [_loops.read(factor, [*batch, each, at]) for each in block]

        if size > width:
            rest = subtract_block(
                rest, first, lambda _, column, row: row >= column, entries, lambda *at: _conjugates(entries(*at))
            )
        return [rest, factor]

    start = [_ops.transpose_matrices(a), _ops.splat(a.type, 0)]
    return _ops.transpose_matrices(_loops.loop(0, size, start, step, width)[1])


def subtract_block(
    x: ir.Value, first: Number, is_left: Callable[[list[Number], Number, Number], Number], lefts: Terms, rights: Terms
) -> ir.Value:
    """From each `x[column, row]` beyond the block at `first`, subtract the row's `lefts` times the column's `rights`.

    An iteration takes a block of columns, if `is_left` holds for the first.
    """
    *batches, columns, rows = x.type.shape

    def update(at: list[Number], tensors: Values) -> Values:
        (*batch, number, row), [x] = at, tensors
        start = number * BLOCK

        def subtract() -> Values:
            block, own = [(start + offset).at_most(columns - 1) for offset in range(BLOCK)], lefts(x, batch, row)
            rests = [minus_products(_loops.read(x, [*batch, each, row]), own, rights(x, batch, each)) for each in block]
            return [_loops.write_all(x, rests, [[*batch, each, row] for each in block])]

        return _loops.when((start > first) & is_left(batch, start, row), tensors, subtract)

    return _loops.parallel([*batches, -(-columns // BLOCK), rows], [x], update, marks.INDEPENDENT)[0]


def _conjugates(values: Values) -> Values:
    return [_ops.conjugate(each) for each in values]


def _row_of_factor(given: Values, triangle: list[Values]) -> Values:
    """A row's entries in those columns of the block whose rows of the triangle are known."""
    entries: Values = []
    for value, known in zip(given, triangle, strict=False):
        entries.append(_over(minus_products(value, entries, _conjugates(known)), known[-1]))
    return entries
