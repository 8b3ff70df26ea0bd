"""The eigenvalues of a real symmetric matrix and the singular values of any, with their vectors, by plane rotations.

Reflections leave a diagonal and the entries beside it, which are then held in `f64`. Each sweep of rotations shrinks
the first of those entries. The vectors are the rows of an array.
"""

from collections.abc import Callable, Sequence

from mlir import ir

from ...ir.numbers import Number, where
from . import _reflections
from ._loops import Values
from ._reflections import Reflections
from ._routines import Array, Variable, as_long_as, each_of, loop, nest, when

_MOST_SWEEPS = 300
"""For one value, which takes two or three as a rule."""
_LEAST_DIAGONAL = 2.0**-104


def _epsilon(element: ir.Type) -> float:
    return 2.0**-23 if element.width == 32 else 2.0**-52


def _wide(number: Number) -> Number:
    return number.to(ir.F64Type.get())


def _hypotenuse(first: Number, second: Number) -> Number:
    return (first * first + second * second).apply("math.sqrt")


def _angle(adjacent: Number, opposite: Number) -> tuple[Number, Number, Number]:
    """The cosine, the sine and the hypotenuse."""
    radius = _hypotenuse(adjacent, opposite)
    return where(radius.equals(0), 1, adjacent / radius), where(radius.equals(0), 0, opposite / radius), radius


def _shift(first: Number, coupling: Number, second: Number) -> Number:
    """Wilkinson's: the eigenvalue of a symmetric matrix of two rows that is nearer to its first entry."""
    gap = (second - first) * 0.5
    return first - coupling * coupling / (gap + _hypotenuse(gap, coupling).apply("math.copysign", gap))


def _rotate(x: Array, row: Number, length: int, cosine: Number, sine: Number) -> None:
    """This row with the next."""
    first, second = row, row + 1
    cosine, sine = x.splat(cosine.to(x.element)), x.splat(sine.to(x.element))
    with x.vectors(0, length, x) as column:
        one, other = x.load(first, column), x.load(second, column)
        x.store(cosine * one - sine * other, first, column)
        x.store(sine * one + cosine * other, second, column)


def _sort_rows(keys: Array, count: int, arrays: Sequence[Array]) -> None:
    """A selection sort, which moves each row once. The rows have `count` columns that matter."""
    with loop(0, count, keys, *arrays) as rank:
        chosen, least = Variable(rank), Variable(keys[rank])
        with loop(rank + 1, count, chosen, least) as other:
            chosen.set(where(keys[other] < least, other, chosen))
            least.set(where(keys[other] < least, keys[other], least))
        row = chosen.at_most(count - 1)
        keys[row], keys[rank] = keys[rank], least
        for each in arrays:
            each.exchange_rows(rank, row, count)


def eigenpairs(a: ir.Value, is_lower: bool, has_vectors: bool, on_gpu: bool) -> Values:
    """As LAPACK's `syevd`: the vectors as columns, and the values in ascending order, from one triangle of `a`.

    Without `has_vectors`, the first result is left unwritten.
    """
    matrices = Array(a)
    *batches, size, _ = matrices.shape
    element = matrices.element
    vectors, values = Array.empty(matrices.shape, element), Array.empty([*batches, size], element)
    with each_of(batches, 100 * size * size, vectors, values, on_gpu=on_gpu) as batch:

        def entry(row: Number, column: Number) -> Number:
            low, high = row.at_most(column), row.apply("arith.maxui", column)
            return matrices[*batch, high, low] if is_lower else matrices[*batch, low, high]

        x = _reflections.tabulated(size, size, element, entry)
        scale = _reflections.normalise(x, size)
        diagonal, beside, reflections = _tridiagonalise(x, size)
        bases = [reflections.product(size)] if has_vectors else []
        _diagonalise(diagonal, beside, bases, element, _tridiagonal_sweep)
        _sort_rows(diagonal, size, bases)
        with loop(0, size, vectors, values) as k:
            values[*batch, k] = diagonal[k].to(element) * scale
            for basis in bases:
                with loop(0, size, vectors) as row:
                    vectors[*batch, row, k] = basis[k, row] * (scale / scale)  # NaN, if the matrix has one.
    return [vectors.value, values.value]


def _tridiagonalise(x: Array, size: int) -> tuple[Array, Array, Reflections]:
    """The diagonal, the entries beside it, and the reflections that leave only those. Both end with a zero."""
    diagonal, beside = (Array.empty([size + 1], ir.F64Type.get()) for _ in range(2))
    reflections = Reflections.empty(size - 1, size, x.element, offset=1)
    with loop(0, size - 1, x, diagonal, beside, *reflections.state) as k:
        diagonal[k], beside[k] = _wide(x[k, k]), _wide(reflections.choose(k, x, k))
        reflections.reflect_both_sides(k, x)
    diagonal[size - 1], diagonal[size], beside[size - 1] = _wide(x[size - 1, size - 1]), 0, 0
    return diagonal, beside, reflections


def _diagonalise(
    diagonal: Array, beside: Array, bases: Sequence[Array], element: ir.Type, sweep: Callable[..., None]
) -> None:
    """Sweep over the first block that is left, until the entries beside the diagonal no longer matter."""
    size, epsilon, state = diagonal.shape[0] - 1, _epsilon(element), (diagonal, beside, *bases)

    def is_coupled(k: Number) -> Number:
        k = k.at_most(size - 1)
        return abs(beside[k]) > (abs(diagonal[k]) + abs(diagonal[k + 1]) + epsilon) * (epsilon / 2)

    with loop(0, size - 1, *state) as first:
        sweeps = Variable(0)
        with as_long_as(lambda: is_coupled(first) & (sweeps < _MOST_SWEEPS), sweeps, *state):
            sweeps.set(sweeps + 1)
            last = Variable(first)
            with as_long_as(lambda: is_coupled(last), last):
                last.set(last + 1)
            sweep(first, last.at_most(size - 1), *state)


def _tridiagonal_sweep(first: Number, last: Number, diagonal: Array, beside: Array, *bases: Array) -> None:
    """A step of the QL method with an implicit shift, which chases a bulge from `last` up to `first`."""
    size = diagonal.shape[0] - 1
    pivot = Variable(diagonal[last] - _shift(diagonal[first], beside[first], diagonal[first + 1]))
    cosine, sine, moved = (Variable(diagonal.constant(each)) for each in (1, 1, 0))
    with loop(first, last, pivot, cosine, sine, moved, diagonal, beside, *bases) as count:
        k = (last - 1 - (count - first)).at_most(size - 2)
        coupling = cosine * beside[k]
        new_cosine, new_sine, beside[k + 1] = _angle(pivot, sine * beside[k])
        cosine.set(new_cosine)
        sine.set(new_sine)
        lower = diagonal[k + 1] - moved
        turned = (diagonal[k] - lower) * sine + cosine * (coupling * 2)
        moved.set(sine * turned)
        diagonal[k + 1] = lower + moved
        pivot.set(cosine * turned - coupling)
        for basis in bases:
            _rotate(basis, k, size, cosine, sine)
    diagonal[first], beside[first], beside[last] = diagonal[first] - moved, pivot, 0


def singular_values(a: ir.Value, vector_types: Sequence[ir.Type], on_gpu: bool) -> Values:
    """As LAPACK's `gesdd`: the values in descending order, and U and the transpose of V, if their types are given.

    The work is done on a tall matrix, which is the transpose of a wide one.
    """
    matrices = Array(a)
    *batches, rows, columns = matrices.shape
    (short, long), element, is_tall = sorted([rows, columns]), matrices.element, rows >= columns
    values = Array.empty([*batches, short], element)
    factors = [Array.empty(each.shape, element) for each in vector_types]
    with each_of(batches, short * (8 * long + 200 * short), values, *factors, on_gpu=on_gpu) as batch:

        def entry(along_short: Number, along_long: Number) -> Number:
            return matrices[*batch, along_long, along_short] if is_tall else matrices[*batch, along_short, along_long]

        x = _reflections.tabulated(short, long, element, entry)
        scale = _reflections.normalise(x, long)
        diagonal, beside, of_columns, of_rows = _bidiagonalise(x, long)
        bases = []
        if factors:
            count = max(factors[0].shape[-1], factors[1].shape[-2])
            bases = [_reflections.identity(count, long, element), of_rows.product(short)]
        _diagonalise(diagonal, beside, bases, element, _bidiagonal_sweep)
        with loop(0, short, diagonal, *bases) as k:
            for basis in bases[1:]:
                with basis.vectors(0, short, basis) as column:
                    basis.store(where(diagonal[k] < 0, -basis.load(k, column), basis.load(k, column)), k, column)
            diagonal[k] = -abs(diagonal[k])
        _sort_rows(diagonal, short, bases)
        with loop(0, short, values) as k:
            values[*batch, k] = -diagonal[k].to(element) * scale
        if factors:
            of_columns.multiply(bases[0], is_identity=False)
            (u, v), (left, right) = factors, bases if is_tall else reversed(bases)
            with nest(u.shape[-2:], u) as (row, k):
                u[*batch, row, k] = left[k, row] * (scale / scale)  # NaN, if the matrix has one.
            with nest(v.shape[-2:], v) as (k, column):
                v[*batch, k, column] = right[k, column] * (scale / scale)
    return [each.value for each in (values, *factors)]


def _bidiagonalise(x: Array, length: int) -> tuple[Array, Array, Reflections, Reflections]:
    """For the transpose of `x`: the diagonal, the entries above it, and the reflections of its columns and rows."""
    size = x.shape[0]
    diagonal, beside = (Array.empty([size + 1], ir.F64Type.get()) for _ in range(2))
    of_columns, of_rows = Reflections.empty(size, length, x.element), Reflections.empty(size - 1, size, x.element, 1)
    row = _reflections.identity(1, size, x.element)
    with loop(0, size, x, row, diagonal, beside, *of_columns.state, *of_rows.state) as k:
        diagonal[k] = _wide(of_columns.choose(k, x, k))
        of_columns.reflect(k, x, k + 1, size)
        with when(k < size - 1, x, row, beside, *of_rows.state):
            with loop(k + 1, size, row) as column:
                row[0, column] = x[column, k]
            beside[k] = _wide(of_rows.choose(k, row, 0))
            of_rows.reflect_columns(k, x, length)
    diagonal[size], beside[size - 1] = 0, 0
    return diagonal, beside, of_columns, of_rows


def _bidiagonal_sweep(first: Number, last: Number, diagonal: Array, beside: Array, *bases: Array) -> None:
    """Golub and Kahan's step, from `last` up to `first`: each rotation of two rows is followed by one of columns."""
    size = diagonal.shape[0] - 1
    with loop(first, last + 1, diagonal) as k:  # A zero would stop the bulge.
        diagonal[k] = where(abs(diagonal[k]) < _LEAST_DIAGONAL, _LEAST_DIAGONAL, diagonal[k])
    squares = [diagonal[k] * diagonal[k] + beside[k] * beside[k] for k in (first, first + 1)]
    shift = _shift(squares[0], beside[first] * diagonal[first + 1], squares[1])
    pivot = Variable(diagonal[last] * diagonal[last] - shift)
    cosine, sine = Variable(diagonal.constant(1)), Variable(diagonal[last])
    with loop(first, last, pivot, cosine, sine, diagonal, beside, *bases) as count:
        k = (last - 1 - (count - first)).at_most(size - 2)
        coupling, upper, lower = cosine * beside[k], diagonal[k], diagonal[k + 1]
        row_cosine, row_sine, beside[k + 1] = _angle(pivot, sine * beside[k])
        new_cosine, new_sine, diagonal[k + 1] = _angle(row_cosine * lower + row_sine * coupling, row_sine * upper)
        cosine.set(new_cosine)
        sine.set(new_sine)
        coupling, upper = row_cosine * coupling - row_sine * lower, row_cosine * upper
        pivot.set(cosine * coupling + sine * upper)
        diagonal[k] = cosine * upper - sine * coupling
        for basis, angle in zip(bases, [(row_cosine, row_sine), (cosine, sine)], strict=False):
            _rotate(basis, k, size, *angle)
    beside[first], beside[last] = pivot, 0
