"""Householder's reflections, and the QR factorisation. A matrix is held transposed, so that its columns are vectors."""

from collections.abc import Callable

from mlir import ir

from ...ir import numbers
from ...ir.numbers import Number, where
from . import _routines
from ._loops import Index, Values
from ._routines import Array, Variable, each_of, loop, nest

_ROWS = 4
"""So many rows are reflected together, since each addition of one dot product waits for the last."""
_PANEL_ROWS, _LARGE = 8 * _ROWS, 2**21


def _negligible(element: ir.Type) -> float:
    """In a normalised matrix, a sum of squares below this counts as zero, since underflow would spoil it."""
    return 2.0**-100 if element.width == 32 else 2.0**-400


def tabulated(rows: int, length: int, element: ir.Type, entry: Callable[[Number, Number], Number]) -> Array:
    """A matrix with these entries, and zeros in its padding."""
    x = Array.padded([rows, length], element)
    with loop(0, rows, x) as row:
        x.store(x.splat(0), row, (length - 1) // x.lanes * x.lanes)
        with loop(0, length, x) as column:
            x[row, column] = entry(row, column)
    return x


def identity(rows: int, length: int, element: ir.Type) -> Array:
    x = Array.padded([rows, length], element)
    with loop(0, rows, x) as row, x.vectors(0, length, x) as column:
        x.store(where(x.columns(column - row).equals(0), x.splat(1), 0), row, column)
    return x


def normalise(x: Array, length: int) -> Number:
    """Divide by a power of two that brings the largest entry near 1, and give it. It is NaN unless all are finite."""
    largest = Variable(x.splat(0).bits())
    with loop(0, x.shape[0], largest) as row, x.vectors(0, length, largest) as column:
        largest.set(largest.apply("arith.maxsi", abs(x.load(row, column)).bits()))
    scale = unit_of(_routines.across("maxsi", largest), x.element)
    with loop(0, x.shape[0], x) as row, x.vectors(0, length, x) as column:
        x.store(x.load(row, column) / x.splat(scale), row, column)
    return scale


def unit_of(bits: Number, element: ir.Type) -> Number:
    """A normal power of two near the float with these bits, or NaN if that is not finite."""
    exponent_bits = numbers.constant(element, float("inf")).bits()
    power = (bits & exponent_bits).apply("arith.maxsi", exponent_bits & -exponent_bits).as_type(element)
    return power + (power - power)


def reflection(head: Number, squares: Number) -> tuple[Number, Number, Number]:
    """From a vector's first entry and the sum of the others' squares: that entry's image, the factor that makes the
    others the normal's, and the scale."""
    is_done = squares < _negligible(head.type)
    image = where(is_done, head, -(head * head + squares).apply("math.sqrt").apply("math.copysign", head))
    return image, where(is_done, 0, 1 / (head - image)), where(is_done, 0, (image - head) / image)


class Reflections:
    """Reflection `k` is `I - scales[k] * outer(v, v)`, where `v` is row `k` of `normals`.

    That is 1 in column `k + offset`, and zero before.
    """

    def __init__(self, normals: Array, scales: Array, length: int, offset: int = 0) -> None:
        self.normals, self.scales, self.length, self.offset = normals, scales, length, offset
        self.count, self.state = min(normals.shape[0], length - offset), [normals, scales]

    @staticmethod
    def empty(count: int, length: int, element: ir.Type, offset: int = 0) -> "Reflections":
        rows = count + offset
        return Reflections(Array.padded([rows, length], element), Array.empty([rows], element), length, offset)

    def choose(self, k: Number, x: Array, row: Index) -> Number:
        """Make reflection `k` one that leaves this row of `x` zero beyond its own column. Gives what is then there."""
        own, squares = k + self.offset, Variable(x.splat(0))

        def tail(column: Number) -> Number:
            return where(x.columns(column - own) > 0, x.load(row, column), 0)

        with x.vectors(own, self.length, squares) as column:
            squares.set(squares + tail(column) * tail(column))
        image, factor, self.scales[k] = reflection(x[row, own], _routines.across("add", squares))
        with x.vectors(0, self.length, self.normals) as column:
            self.normals.store(where(x.columns(column - own).equals(0), 1, tail(column) * x.splat(factor)), k, column)
        return image

    def scaled_products(self, k: Number, x: Array, rows: list[Number]) -> list[Number]:
        """The dot product of each of these rows with the normal, times the scale."""
        sums = [Variable(x.splat(0)) for _ in rows]
        with x.vectors(k + self.offset, self.length, *sums) as column:
            normal = self.normals.load(k, column)
            for row, total in zip(rows, sums, strict=True):
                total.set(total + x.load(row, column) * normal)
        return [_routines.across("add", total) * self.scales[k] for total in sums]

    def reflect(self, k: Number, x: Array, start: Index, stop: Index) -> None:
        """Apply reflection `k` to these rows of `x`."""
        with x.blocks(start, stop, _ROWS, x) as rows:
            self.reflect_block(k, x, rows)

    def reflect_block(self, k: Number, x: Array, rows: list[Number]) -> None:
        factors = [x.splat(each) for each in self.scaled_products(k, x, rows)]
        with x.vectors(k + self.offset, self.length, x) as column:
            normal = self.normals.load(k, column)
            reflected = [x.load(row, column) - factor * normal for row, factor in zip(rows, factors, strict=True)]
            for row, new in zip(rows, reflected, strict=True):
                x.store(new, row, column)

    def is_much_work(self, x: Array) -> bool:
        return bool(self.count * self.length * x.shape[0] > _LARGE)

    def reflect_columns(self, k: Number, x: Array, length: int) -> None:
        """Apply reflection `k` to each column of `x` from `k` up to `length`."""
        products = Array.padded([length], x.element)
        with x.vectors(k, length, products) as column:
            products.store(x.splat(0), column)
        with loop(k + self.offset, self.length, products) as row:
            weight = x.splat(self.normals[k, row])
            with x.vectors(k, length, products) as column:
                products.store(products.load(column) + weight * x.load(row, column), column)
        with loop(k + self.offset, self.length, x) as row:
            weight = x.splat(self.normals[k, row] * self.scales[k])
            with x.vectors(k, length, x) as column:
                x.store(x.load(row, column) - weight * products.load(column), row, column)

    def reflect_both_sides(self, k: Number, x: Array) -> None:
        """Apply reflection `k` to the rows and the columns of a symmetric matrix, beyond its first `k + offset`."""
        start, normals = k + self.offset, self.normals
        change = Array.padded([self.length], x.element)
        with change.vectors(0, self.length, change) as column:
            change.store(change.splat(0), column)
        with x.blocks(start, x.shape[0], _ROWS, change) as rows:
            for row, product in zip(rows, self.scaled_products(k, x, rows), strict=True):
                change[row] = product
        total = Variable(x.splat(0))
        with x.vectors(start, self.length, total) as column:
            total.set(total + change.load(column) * normals.load(k, column))
        half = x.splat(_routines.across("add", total) * self.scales[k] * 0.5)
        with x.vectors(start, self.length, change) as column:
            change.store(change.load(column) - half * normals.load(k, column), column)
        with loop(start, self.length, x) as row:
            own_change, own_normal = x.splat(change[row]), x.splat(normals[k, row])
            with x.vectors(start, self.length, x) as column:
                rest = x.load(row, column) - own_change * normals.load(k, column)
                x.store(rest - own_normal * change.load(column), row, column)

    def multiply(self, x: Array, is_identity: bool) -> None:
        """Apply all of them to each row of `x`, the last first. Each leaves the first rows of an identity alone."""
        with x.blocks(0, x.shape[0], _ROWS, x) as rows:
            if self.is_much_work(x):
                _routines.allow_threads(rows[0])
            count = (rows[-1] + (1 - self.offset)).at_most(self.count) if is_identity else self.count
            with loop(0, count, x) as done:
                self.reflect_block((count - 1 - done).at_most(max(self.count - 1, 0)), x, rows)

    def product(self, rows: int) -> Array:
        """So many columns of their product, as rows."""
        x = identity(rows, self.length, self.normals.element)
        self.multiply(x, is_identity=True)
        return x


def qr(a: ir.Value) -> Values:
    """As LAPACK's `geqrf`: R with the normals below its diagonal, and the scales."""
    matrices = Array(a)
    *batches, rows, columns = matrices.shape
    count, element = min(rows, columns), matrices.element
    result, scales = Array.empty(matrices.shape, element), Array.empty([*batches, count], element)
    with each_of(batches, rows * columns * (count / 16 + 8), result, scales) as batch:
        x = tabulated(columns, rows, element, lambda column, row: matrices[*batch, row, column])
        scale = normalise(x, rows)
        reflections = Reflections.empty(count, rows, element)
        # A large matrix goes in panels, each of which first catches up with the earlier reflections.
        height = _PANEL_ROWS if reflections.is_much_work(x) else columns
        with loop(0, columns, x, *reflections.state, step=height) as top:
            bottom = (top + height).at_most(columns)
            if height < columns:
                with x.blocks(top, bottom, _ROWS, x) as block, loop(0, top.at_most(count), x) as k:
                    _routines.allow_threads(block[0])
                    reflections.reflect_block(k, x, block)
            with loop(top, bottom.at_most(count), x, *reflections.state) as k:
                x[k, k] = reflections.choose(k, x, k)
                reflections.reflect(k, x, k + 1, bottom)
        with nest([rows, columns], result) as (row, column):
            below = reflections.normals[column.at_most(count - 1), row]
            result[*batch, row, column] = where(row > column, below, x[column, row] * scale)
        with loop(0, count, scales) as k:
            scales[*batch, k] = reflections.scales[k]
    return [result.value, scales.value]


def orthogonal_factor(a: ir.Value, given_scales: ir.Value) -> Values:
    """As LAPACK's `orgqr`: Q, from the results of `qr`."""
    matrices, all_scales = Array(a), Array(given_scales)
    *batches, rows, columns = matrices.shape
    count, element = all_scales.shape[-1], matrices.element
    result = Array.empty(matrices.shape, element)
    with each_of(batches, rows * columns * (count / 16 + 8), result) as batch:

        def normal(k: Number, row: Number) -> Number:
            return where(row > k, matrices[*batch, row, k], where(row.equals(k), numbers.constant(element, 1), 0))

        scales = Array.empty([count], element)
        with loop(0, count, scales) as k:
            scales[k] = all_scales[*batch, k]
        q = Reflections(tabulated(count, rows, element, normal), scales, rows).product(columns)
        with nest([rows, columns], result) as (row, column):
            result[*batch, row, column] = q[column, row]
    return [result.value]
