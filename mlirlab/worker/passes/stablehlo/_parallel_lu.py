"""The LU factorisation for GPUs: Gauss's elimination with partial pivoting, in steps that are each parallel.

No row moves until the end. Each only notes its place, so a step can read the pivot's row while it changes the others.
The matrix is held transposed, since neighbouring threads take neighbouring rows. On a CPU, the same loops take the
complex matrices of pasted text.
"""

from collections.abc import Callable

from mlir import ir

from ....protocol import marks
from ...ir import elements, numbers
from ...ir.numbers import Number, where
from . import _loops, _ops
from ._loops import Values
from ._parallel_solvers import BLOCK, minus_product, minus_products, subtract_block


def lu(a: ir.Value) -> Values:
    """Both factors in one matrix, the row that each was exchanged with, and the row of `a` that is now in each place.

    The columns come in panels. After each, its share is subtracted from the rest of the matrix.
    """
    *batches, rows, columns = a.type.shape
    steps, integer = min(rows, columns), numbers.integer(32)
    width = min(steps, BLOCK)

    def counting(length: int) -> ir.Value:
        return _loops.tabulate(_ops.tensor([*batches, length], integer), lambda at: _element(at[-1], integer))

    def panel(first: Number, tensors: Values) -> Values:
        def column(offset: Number, tensors: Values) -> Values:
            step, end = first + offset, (first + width).at_most(columns)
            return _loops.when(step < steps, tensors, lambda: _clear_column(step, end, width, *tensors))

        x, places, order, pivots = _loops.loop(0, width, tensors, column)
        if columns > width:
            x = _finish_pivot_rows(x, order, first, width)
        if steps > width:
            x = _subtract_panel(x, places, order, first)
        return [x, places, order, pivots]

    start = [_ops.transpose_matrices(a), counting(rows), counting(rows), counting(steps)]
    x, _, order, pivots = _loops.loop(0, steps, start, panel, width)
    factors = _loops.tabulate(a.type, lambda at: _loops.read(x, [*at[:-2], at[-1], _row(order, at[:-1])]))
    return [factors, pivots, order]


def _element(number: Number, of: ir.Type) -> ir.Value:
    return _loops.wrap(number.to(of).value)


def _index(source: ir.Value, position: list[Number]) -> Number:
    return _loops.as_index(_loops.read(source, position))


def _row(order: ir.Value, position: list[Number]) -> Number:
    """The limit spares the kernel a check, and so the host a wait."""
    return _index(order, position).at_most(order.type.shape[-1] - 1)


def _each(shape: list[int], tensors: Values, body: Callable[[list[Number], Values], Values]) -> Values:
    return _loops.parallel(shape, tensors, body, marks.INDEPENDENT)


def _magnitude(entry: ir.Value) -> Number:
    """As LAPACK measures a pivot. NaN counts as the largest."""
    parts = _ops.complex_parts(entry) if isinstance(entry.type.element_type, ir.ComplexType) else [entry]
    first, *others = (abs(Number(_loops.unwrap(part))) for part in parts)
    total = sum(others, first)
    return where(total.differs(total), float("inf"), total)


def _find_pivots(x: ir.Value, places: ir.Value, step: Number) -> ir.Value:
    """For each matrix, `place * rows + row` of the first row from the diagonal down with the largest entry."""
    *batches, _, rows = x.type.shape
    real, integer = elements.real(x.type.element_type), numbers.integer(32 if rows * rows < 2**31 else 64)

    def magnitude(at: list[Number]) -> ir.Value:
        own = _magnitude(_loops.read(x, [*at[:-1], step, at[-1]]))
        return _loops.wrap(where(_index(places, at) < step, -1, own).value)

    shape, axis = [*batches, rows], len(batches)
    magnitudes = _loops.tabulate(_ops.tensor(shape, real), magnitude)
    largest = _ops.reduce("maximum", magnitudes, _ops.splat(_ops.tensor([], real), -1), axis)
    is_largest = _ops.compare("EQ", magnitudes, _ops.broadcast(largest, shape, range(axis)))
    keys = _loops.tabulate(
        _ops.tensor(shape, integer), lambda at: _element(_index(places, at) * rows + at[-1], integer)
    )
    last = _ops.splat(_ops.tensor([], integer), rows * rows - 1)
    return _ops.reduce(
        "minimum", _ops.create("select", [is_largest, keys, _ops.broadcast(last, shape, [])]), last, axis
    )


def _clear_column(step: Number, end: Number, width: int, *tensors: ir.Value) -> Values:
    """One step of the elimination, in the columns before `end`. The multipliers take the place of the zeros."""
    *batches, columns, rows = tensors[0].type.shape
    keys, integer = _find_pivots(tensors[0], tensors[1], step), numbers.integer(32)

    def update(at: list[Number], tensors: Values) -> Values:
        (*batch, row), (x, places, order, pivots) = at, tensors
        key, old = _index(keys, batch), _index(places, at)
        chosen, its_place = key % rows, key // rows
        block = [(step + offset).at_most(columns - 1) for offset in range(width)]
        place = where(row.equals(chosen), step, where(old.equals(step), its_place, old)).at_most(rows - 1)

        def eliminate() -> Values:
            own, (pivot, *above) = ([_loops.read(x, [*batch, each, of]) for each in block] for of in (row, chosen))
            is_zero = _ops.compare("EQ", pivot, _ops.splat(pivot.type, 0))
            multiplier = _ops.create("select", [is_zero, own[0], _ops.create("divide", [own[0], pivot])])
            entries = [multiplier]
            for offset, entry in enumerate(above, 1):
                rest = minus_product(own[offset], multiplier, entry)
                entries.append(_loops.pick(step + offset < end, rest, own[offset]))
            return [_loops.write_all(x, entries, [[*batch, each, row] for each in block])]

        return [
            *_loops.when(place > step, [x], eliminate),
            _loops.write(_element(place, integer), places, at),
            _loops.write_if(place.differs(old), _element(row, integer), order, [*batch, place]),
            _loops.write_if(row.equals(chosen), _element(old, integer), pivots, [*batch, step]),
        ]

    return _each([*batches, rows], list(tensors), update)


def _pivots_of_panel(
    x: ir.Value, order: ir.Value, batch: list[Number], first: Number, width: int
) -> list[list[Number]]:
    """The column and the row of each. Past the last step, that one is repeated."""
    steps = [(first + offset).at_most(min(x.type.shape[-2:]) - 1) for offset in range(width)]
    return [[step, _row(order, [*batch, step])] for step in steps]


def _finish_pivot_rows(x: ir.Value, order: ir.Value, first: Number, width: int) -> ir.Value:
    """Beyond the panel, subtract from the row of each of its pivots the multiples of those before."""
    *batches, columns, _ = x.type.shape

    def update(at: list[Number], tensors: Values) -> Values:
        (*batch, column), [x] = at, tensors

        def substitute() -> Values:
            pivots, known = _pivots_of_panel(x, order, batch, first, width), list[ir.Value]()
            for _, row in pivots:
                multipliers = [_loops.read(x, [*batch, step, row]) for step, _ in pivots[: len(known)]]
                known.append(minus_products(_loops.read(x, [*at, row]), multipliers, known))
            return [_loops.write_all(x, known, [[*at, row] for _, row in pivots])]

        return _loops.when(column >= first + width, tensors, substitute)

    return _each([*batches, columns], [x], update)[0]


def _subtract_panel(x: ir.Value, places: ir.Value, order: ir.Value, first: Number) -> ir.Value:
    def is_left(batch: list[Number], _: Number, row: Number) -> Number:
        return _index(places, [*batch, row]) >= first + BLOCK

    def multipliers(x: ir.Value, batch: list[Number], row: Number) -> Values:
        return [_loops.read(x, [*batch, step, row]) for step, _ in _pivots_of_panel(x, order, batch, first, BLOCK)]

    def above(x: ir.Value, batch: list[Number], column: Number) -> Values:
        return [_loops.read(x, [*batch, column, row]) for _, row in _pivots_of_panel(x, order, batch, first, BLOCK)]

    return subtract_block(x, first, is_left, multipliers, above)
