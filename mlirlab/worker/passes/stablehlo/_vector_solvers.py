"""Substitution, the Cholesky and LU factorisations, and tridiagonal systems, for real matrices on a CPU.
A GPU's threads take tridiagonal systems too.

Each works in a copy whose rows are whole vectors. Nearly all of the time goes to `_subtract_rows`, which keeps a vector
of each of a few rows in registers. The code is the same for every size, and so compiles quickly.
"""

import contextlib
from collections.abc import Callable, Iterator

from mlir import ir

from ...ir import numbers
from ...ir.numbers import Number, where
from . import _routines
from ._loops import Index, Values
from ._routines import Array, Variable, each_of, loop, when

_ROWS = 6
"""With AVX2, a vector of each takes 12 of the 16 registers."""
_PANEL_ROWS, _LARGE = 8 * _ROWS, 2**24
_BAND = 16

Span = tuple[Index, Index]
Factor = Callable[[Number, Number], Number]


def _subtract_rows(x: Array, rows: list[Number], columns: Span, terms: Span, factor: Factor) -> None:
    """From each of these rows of `x`, subtract `factor(row, term)` times each row `term`. A row may be listed twice."""
    with x.vectors(*columns, x) as column:
        _subtract_vectors(x, rows, column, terms, factor)


def _subtract_vectors(x: Array, rows: list[Number], column: Number, terms: Span, factor: Factor) -> None:
    rests = [Variable(x.load(row, column)) for row in rows]
    with loop(*terms, *rests) as term:
        known = x.load(term, column)
        for row, rest in zip(rows, rests, strict=True):
            rest.set(rest - x.splat(factor(row, term)) * known)
    for row, rest in zip(rows, rests, strict=True):
        x.store(rest, row, column)


def _eliminate(x: Array, columns: Callable[[Number], Span], factor: Factor, finish: Callable[[Number], None]) -> None:
    """Subtract from each row in turn the multiples of all before it, and then `finish` it.

    A large matrix goes a panel of rows at a time, so that what is subtracted from all of them stays in the cache.
    """
    size = x.shape[0]
    height = _PANEL_ROWS if size * size * x.shape[1] > _LARGE else size
    with loop(0, size, x, step=height) as top:
        bottom = (top + height).at_most(size)
        if height < size:
            with x.vectors(*columns(top), x) as column, x.blocks(top, bottom, _ROWS, x) as rows:
                _routines.allow_threads(column)
                _subtract_vectors(x, rows, column, (0, top), factor)
        with x.blocks(top, bottom, _ROWS, x) as rows:
            first = rows[0]
            if size > _ROWS:
                _subtract_rows(x, rows, columns(first), (top, first), factor)
            with loop(first, (first + _ROWS).at_most(size), x) as row:
                _subtract_rows(x, [row], columns(row), (first, row), factor)
                finish(row)


def _divide_row(x: Array, row: Number, columns: Span, divisor: Number) -> None:
    with x.vectors(*columns, x) as column:
        x.store(x.load(row, column) / x.splat(divisor), row, column)


def substitute(a: ir.Value, b: ir.Value, is_lower: bool, has_unit_diagonal: bool, is_transposed: bool) -> ir.Value:
    """The `x` for which `a @ x = b`. If `a` is transposed, `is_lower` is about its transpose."""
    matrices, rights = Array(a), Array(b)
    *batches, size, columns = rights.shape
    result = Array.empty(rights.shape, rights.element)

    def in_order(row: Number) -> Number:
        return row if is_lower else size - 1 - row

    with each_of(batches, size * size * (columns / 32 + 1), result) as batch:

        def entry(row: Number, column: Number) -> Number:
            row, column = (column, row) if is_transposed else (row, column)
            return matrices[*batch, in_order(row), in_order(column)]

        def finish(row: Number) -> None:
            if not has_unit_diagonal:
                _divide_row(x, row, (0, columns), entry(row, row))

        x = Array.padded([size, columns], rights.element)
        with loop(0, size, x) as row, x.vectors(0, columns, x) as column:
            x.store(rights.load(*batch, in_order(row), column), row, column)
        _eliminate(x, lambda _: (0, columns), entry, finish)
        with loop(0, size, result) as row, x.vectors(0, columns, result) as column:
            result.store(x.load(row, column), *batch, in_order(row), column)
    return result.value


@contextlib.contextmanager
def _upper_triangle(size: int, changed: Array) -> Iterator[tuple[Number, Number]]:
    """Loops over its rows and columns, in bands, so that a copy to or from the transpose uses whole cache lines."""
    with loop(0, size, changed, step=_BAND) as top, loop(top, size, changed) as column:
        bottom = (top + _BAND).at_most(column + 1)
        with loop(top, bottom, changed) as row:
            yield row, column


def cholesky(a: ir.Value, is_lower: bool) -> ir.Value:
    """The factor in that triangle, from the same triangle of `a`. It is NaN throughout if a pivot is not positive."""
    matrices = Array(a)
    *batches, size, _ = matrices.shape
    result = Array.empty(matrices.shape, matrices.element)
    with each_of(batches, size * size * (size / 64 + 4), result) as batch:

        def at(row: Number, column: Number) -> tuple[Number, ...]:
            return (*batch, column, row) if is_lower else (*batch, row, column)

        def finish(row: Number) -> None:
            root = where(upper[row, row] > 0, upper[row, row].apply("math.sqrt"), float("nan"))
            _divide_row(upper, row, (row, size), root)
            upper[row, row] = root

        upper = Array.padded([size, size], matrices.element)
        with loop(0, size, upper) as row, upper.vectors(0, size, upper) as column:
            upper.store(upper.splat(0), row, column)
        with _upper_triangle(size, upper) as (row, column):
            upper[row, column] = matrices[at(row, column)]
        _eliminate(upper, lambda row: (row, size), lambda row, term: upper[term, row], finish)

        # A NaN on the diagonal reaches its last entry.
        corner = upper[size - 1, size - 1]
        has_failed = corner.differs(corner)
        with loop(0, size, result) as row, result.vectors(0, size, result) as column:
            result.store(result.splat(where(has_failed, corner, 0)), *batch, row, column)
        with when(~has_failed, result), _upper_triangle(size, result) as (row, column):
            result[at(row, column)] = upper[row, column]
    return result.value


def lu(a: ir.Value) -> Values:
    """As LAPACK's `getrf`: both factors in one matrix, and the row that each was exchanged with, counting from 1.

    The columns come in panels of one vector. After each, its share is subtracted from the rest of the matrix.
    """
    matrices = Array(a)
    *batches, rows, columns = matrices.shape
    steps = min(rows, columns)
    result, pivots = Array.empty(matrices.shape, matrices.element), Array.empty([*batches, steps], numbers.integer(32))
    with each_of(batches, rows * columns * (steps / 32 + 4), result, pivots) as batch:
        x = Array.padded([rows, columns], matrices.element)
        with loop(0, rows, x) as row, x.vectors(0, columns, x) as column:
            x.store(matrices.load(*batch, row, column), row, column)
        with x.vectors(0, steps, x, pivots) as panel:
            end = (panel + x.lanes).at_most(steps)
            with loop(panel, end, x, pivots) as step:
                chosen = _largest_below(x, step)
                pivots[*batch, step] = (chosen + 1).to(pivots.element)
                x.exchange_rows(step, chosen, columns)
                _clear_below(x, step, panel)
            if columns > x.lanes:
                right = (panel + x.lanes, columns)
                with loop(panel, end, x) as row:
                    _subtract_rows(x, [row], right, (panel, row), lambda row, term: x[row, term])
                with x.blocks(end, rows, _ROWS, x) as block:
                    _subtract_rows(x, block, right, (panel, end), lambda row, term: x[row, term])
        with loop(0, rows, result) as row, x.vectors(0, columns, result) as column:
            result.store(x.load(row, column), *batch, row, column)
    return [result.value, pivots.value]


def _largest_below(x: Array, step: Number) -> Number:
    """The first row, from the diagonal down, whose entry in this column has the largest magnitude."""
    chosen, largest = Variable(step), Variable(abs(x[step, step]))
    with loop(step + 1, x.shape[0], chosen, largest) as row:
        magnitude = abs(x[row, step])
        chosen.set(where(magnitude > largest, row, chosen))
        largest.set(where(magnitude > largest, magnitude, largest))
    return chosen.at_most(x.shape[0] - 1)


def _clear_below(x: Array, step: Number, panel: Number) -> None:
    """One step of Gauss's elimination within the panel. The multipliers take the place of the zeros."""
    pivot, pivot_row = x[step, step], x.load(step, panel)
    divisor, offsets = where(pivot.equals(0), 1, pivot), x.columns(panel - step)
    with loop(step + 1, x.shape[0], x) as row:
        own, multiplier = x.load(row, panel), x.splat(x[row, step] / divisor)
        x.store(where(offsets > 0, own - multiplier * pivot_row, where(offsets < 0, own, multiplier)), row, panel)


def tridiagonal(given_bands: Values, b: ir.Value, on_gpu: bool) -> ir.Value:
    """As LAPACK's `gtsv`, with partial pivoting, except that a singular matrix gives NaN.

    The bands come lowest first, with an entry for every row. An exchange of two rows fills a second band above the
    diagonal.
    """
    bands, rights = [Array(each) for each in given_bands], Array(b)
    *batches, size, columns = rights.shape
    result, zero = Array.empty(rights.shape, rights.element), rights.constant(0)

    def temporaries(*copies: int) -> list[Array]:
        return [Array.empty([*copies, size, 3], zero.type), Array.padded([*copies, size + 2, columns], zero.type)]

    for_all = temporaries(*batches) if on_gpu else []  # A GPU's thread has little memory of its own.
    with each_of(batches, size * (columns + 50), result, *for_all, on_gpu=on_gpu) as batch:
        (upper, x), mine = for_all or temporaries(), batch if on_gpu else []
        with x.vectors(0, columns, x) as column:
            x.store(rights.load(*batch, 0, column), *mine, 0, column)
            x.store(x.splat(0), *mine, size + 1, column)
        rest = [Variable(each[*batch, 0]) for each in bands[1:]]
        with loop(0, size, upper, x, *rest) as row:
            # After the last row comes one of zeros.
            is_last, next_row = row.equals(size - 1), (row + 1).at_most(size - 1)
            own, following = [*rest, zero], [where(is_last, 0, each[*batch, next_row]) for each in bands]
            exchanges = abs(own[0]) < abs(following[0])
            kept = [where(exchanges, *pair) for pair in zip(following, own, strict=True)]
            other = [where(exchanges, *pair) for pair in zip(own, following, strict=True)]
            kept[0] = where(kept[0].equals(0), float("nan"), kept[0])
            factor = other[0] / kept[0]
            for band, entry in enumerate(kept):
                upper[*mine, row, band] = entry
            for band, entry in enumerate(rest, 1):
                entry.set(other[band] - factor * kept[band])
            with x.vectors(0, columns, x) as column:
                pair = x.load(*mine, row, column), rights.load(*batch, next_row, column)
                first, second = where(exchanges, *pair[::-1]), where(exchanges, *pair)
                x.store(first, *mine, row, column)
                x.store(where(is_last, 0, second - x.splat(factor) * first), *mine, row + 1, column)
        with loop(0, size, x, result) as count, x.vectors(0, columns, x, result) as column:
            row = size - 1 - count
            known = x.load(*mine, row, column)
            for band in (2, 1):
                known = known - x.splat(upper[*mine, row, band]) * x.load(*mine, row + band, column)
            solved = known / x.splat(upper[*mine, row, 0])
            x.store(solved, *mine, row, column)
            result.store(solved, *batch, row, column)
    return result.value
