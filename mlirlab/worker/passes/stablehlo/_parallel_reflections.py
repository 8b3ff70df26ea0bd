"""The QR factorisation for GPUs. Each of Householder's reflections is a matrix-vector product and an update."""

from collections.abc import Callable

from mlir import ir

from ....protocol import marks
from ...ir.numbers import Number, where
from . import _loops, _ops, _reflections
from ._loops import Values

Entry = Callable[[list[Number]], Number]


def _at(source: ir.Value, *position: Number) -> Number:
    return Number(_loops.unwrap(_loops.read(source, position)))


def _tabulate(like: ir.Value, shape: list[int], entry: Entry) -> ir.Value:
    return _loops.tabulate(_ops.tensor(shape, like.type.element_type), lambda at: _loops.wrap(entry(at).value))


def _zero(like: ir.Value) -> ir.Value:
    return _ops.splat(_ops.tensor([], like.type.element_type), 0)


def _products(x: ir.Value, weight: Entry) -> ir.Value:
    """For each column, held as a row of `x`, its dot product with the weights, which depend on batch and position."""
    weights = _tabulate(x, x.type.shape, lambda at: weight([*at[:-2], at[-1]]))
    return _ops.reduce("add", _ops.create("multiply", [x, weights]), _zero(x), x.type.rank - 1)


def qr(a: ir.Value) -> Values:
    """As LAPACK's `geqrf`: R with the normals below its diagonal, and the scales."""
    *batches, rows, columns = a.type.shape
    count, axes = min(rows, columns), range(len(batches))
    largest = _ops.reduce("maximum", _ops.create("abs", [a]), _zero(a), len(batches), len(batches) + 1)
    units = _tabulate(a, batches, lambda at: _reflections.unit_of(_at(largest, *at).bits(), a.type.element_type))
    start = _ops.transpose_matrices(_ops.create("divide", [a, _ops.broadcast(units, a.type.shape, axes)]))

    def step(k: Number, tensors: Values) -> Values:
        rest = tensors[0]
        products = _products(rest, lambda at: where(at[-1] > k, _at(rest, *at[:-1], k, at[-1]), 0))
        heads = _tabulate(a, [*batches, columns], lambda at: _at(rest, *at, k))

        def update(at: list[Number], tensors: Values) -> Values:
            (*batch, column, row), (rest, done, scales) = at, tensors

            def reflect() -> Values:
                own, tail, head = _at(rest, *at), _at(rest, *batch, k, row), _at(heads, *batch, column)
                image, factor, scale = _reflections.reflection(_at(heads, *batch, k), _at(products, *batch, k))
                normal = where(row.equals(k), 1, tail * factor)
                reflected = own - scale * (head + factor * _at(products, *batch, column)) * normal
                final = where(row > k, normal, where(column > k, reflected, image) * _at(units, *batch))
                return [
                    _loops.write_if(column > k, _loops.wrap(reflected.value), rest, at),
                    _loops.write_if(column.equals(k) | row.equals(k), _loops.wrap(final.value), done, at),
                    _loops.write_if(column.equals(k) & row.equals(k), _loops.wrap(scale.value), scales, [*batch, k]),
                ]

            return _loops.when((column >= k) & (row >= k), tensors, reflect)

        return _loops.parallel(rest.type.shape, tensors, update, marks.INDEPENDENT)

    scales = _ops.splat(_ops.tensor([*batches, count], a.type.element_type), 0)
    _, done, scales = _loops.loop(0, count, [start, _loops.empty_like(start), scales], step)
    return [_ops.transpose_matrices(done), scales]


def orthogonal_factor(a: ir.Value, scales: ir.Value) -> Values:
    """As LAPACK's `orgqr`: Q, from the results of `qr`. The reflections are applied to an identity, the last first."""
    normals, count = _ops.transpose_matrices(a), scales.type.shape[-1]

    def step(done: Number, tensors: Values) -> Values:
        k, [q] = (count - 1 - done).at_most(max(count - 1, 0)), tensors

        def normal(at: list[Number]) -> Number:
            entry = _at(normals, *at[:-1], k, at[-1])
            return where(at[-1] > k, entry, at[-1].equals(k).to(entry.type))

        products = _products(q, normal)

        def update(at: list[Number], tensors: Values) -> Values:
            (*batch, column, row), [q] = at, tensors
            reflected = _at(q, *at) - _at(scales, *batch, k) * _at(products, *batch, column) * normal([*batch, row])
            return [_loops.write(_loops.wrap(reflected.value), q, at)]

        return _loops.parallel(q.type.shape, tensors, update, marks.INDEPENDENT)

    identity = _tabulate(a, normals.type.shape, lambda at: at[-2].equals(at[-1]).to(a.type.element_type))
    return [_ops.transpose_matrices(_loops.loop(0, count, [identity], step)[0])]
