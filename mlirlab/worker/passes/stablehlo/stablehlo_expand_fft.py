"""Expand `stablehlo.fft` to passes of butterflies, by the method of Cooley and Tukey.

A length with a large prime factor becomes a convolution of a longer one, by Bluestein's method, so that every length
takes O(n log n). Real and imaginary parts are separate tensors meanwhile.

On a CPU, each lane of a vector has a signal of its own, and a long signal is first split into many short ones. With
`parallel`, for GPUs, each pass is a parallel loop, or a matrix product for a factor beyond 16.

Before:

    func.func @f(%x: tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>> {
      %r = stablehlo.fft %x, type = FFT, length = [4] : (tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>>
      return %r : tensor<4xcomplex<f32>>
    }

After:

    ...
    stablehlo.real ...
    vector.transfer_read ...
    stablehlo.complex ...
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from mlir import ir
from numpy.typing import NDArray

from ...ir import build, elements, walk
from . import _butterflies, _ops, _vector_fft

_RADIX, _LARGEST_MATRIX = 16, 64
_LONGEST_IN_CACHE, _LONGEST_ALONE, _FEW_COLUMNS = 2048, 512, 4
_LARGEST_TABLE = 2**14
_FIRST_AXES = "#stablehlo.dot<lhs_contracting_dimensions = [0], rhs_contracting_dimensions = [0]>"


class _Signal(NamedTuple):
    real: ir.Value
    imaginary: ir.Value

    @property
    def shape(self) -> list[int]:
        return list(self.real.type.shape)

    def each(self, function: Callable[..., ir.Value], *arguments: Any) -> "_Signal":
        return _Signal(function(self.real, *arguments), function(self.imaginary, *arguments))

    def constant(self, values: NDArray[Any]) -> "_Signal":
        return _Signal(*(_ops.constant(part, self.real.type.element_type) for part in (values.real, values.imag)))

    def parts(self) -> list[ir.Value]:
        """Without the imaginary one, if that is zero."""
        return [self.real] if _is_zero(self.imaginary) else list(self)

    def times(self, factors: NDArray[Any], axes: Sequence[int] = (0,)) -> "_Signal":
        """`factors` has the shape of these axes."""
        other = self.constant(factors).each(_ops.broadcast, self.shape, axes)
        return _product(self, other, lambda left, right: _ops.create("multiply", [left, right]))

    def resized(self, length: int) -> "_Signal":
        """Cut off or filled with zeros, along the first axis of two."""
        zero = _ops.splat(_ops.tensor([], self.real.type.element_type), 0)
        return self.each(_ops.pad, zero, [[0, length - self.shape[0]], [0, 0]])


def _product(left: _Signal, right: _Signal, multiply: Callable[[ir.Value, ir.Value], ir.Value]) -> _Signal:
    if _is_zero(right.imaginary):
        return _Signal(multiply(left.real, right.real), multiply(left.imaginary, right.real))
    real = _ops.create("subtract", [multiply(left.real, right.real), multiply(left.imaginary, right.imaginary)])
    return _Signal(
        real, _ops.create("add", [multiply(left.real, right.imaginary), multiply(left.imaginary, right.real)])
    )


def _is_zero(value: ir.Value) -> bool:
    """Whether this is the imaginary part of a real signal, however it has been rearranged."""
    while (op := walk.producer(value)) is not None and op.name in ("stablehlo.reshape", "stablehlo.transpose"):
        value = op.operands[0]
    contents = _ops.attribute(op, "value") if op is not None and op.name == "stablehlo.constant" else None
    return isinstance(contents, ir.DenseElementsAttr) and contents.is_splat and contents.get_splat_value().value == 0


def run(module: ir.Operation, *, parallel: bool = False) -> None:
    for op in _ops.named(module, "fft"):
        with build.before(op):
            result = _expanded(op, parallel)
        build.replace(op, result)


def _expanded(op: ir.Operation, parallel: bool) -> ir.Value:
    [source], of = op.operands, op.results[0].type
    shape, kind, lengths = (
        _ops.static_shape(op, source),
        _ops.word(op, "fft_type"),
        list(_ops.attribute(op, "fft_length")),
    )
    if 0 in shape or 0 in of.shape:
        return _ops.splat(of, 0)
    signal = _Signal(source, _ops.splat(source.type, 0)) if kind == "RFFT" else _Signal(*_ops.complex_parts(source))
    is_inverse = kind.startswith("I")
    axes = list(range(len(shape) - len(lengths), len(shape)))
    for axis in axes if is_inverse else reversed(axes):
        order = [axis, *(each for each in range(len(shape)) if each != axis)]
        columns = signal.each(_ops.transpose, order)
        others = columns.shape[1:]
        columns = columns.each(_ops.reshape, [shape[axis], math.prod(others)])
        length, sign = lengths[axis - axes[0]], 1 if is_inverse else -1
        if "R" in kind and axis == axes[-1]:
            columns = (_to_real if is_inverse else _of_real)(columns, length, parallel)
        else:
            columns = _transformed(columns, length, length, sign, parallel)
        signal = columns.each(_ops.reshape, [of.shape[axis], *others]).each(_ops.transpose, np.argsort(order).tolist())
    if is_inverse:
        scale = _ops.splat(signal.real.type, 1 / math.prod(lengths))
        signal = signal.each(lambda part: _ops.create("multiply", [part, scale]))
    return signal.real if kind == "IRFFT" else _ops.create("complex", signal, of)


def _fits_cache(length: int, columns: int) -> bool:
    """Whether the CPU takes this transform in one step. With few columns, most lanes would be idle."""
    is_short = length <= (_LONGEST_ALONE if columns < _FEW_COLUMNS else _LONGEST_IN_CACHE)
    return is_short and _vector_fft.radices(length) is not None


def _can_be_halved(signal: _Signal, length: int, parallel: bool) -> bool:
    return not parallel and length % 2 == 0 and _fits_cache(length // 2, signal.shape[1])


def _of_real(signal: _Signal, length: int, parallel: bool) -> _Signal:
    if _can_be_halved(signal, length, parallel):
        return _Signal(*_vector_fft.of_real(signal.real))
    return _transformed(signal, length, length // 2 + 1, -1, parallel)


def _to_real(half: _Signal, length: int, parallel: bool) -> _Signal:
    """Only the real part of the result is meant."""
    if _can_be_halved(half, length, parallel):
        real = _vector_fft.to_real(list(half))
        return _Signal(real, real)
    # A term and its missing conjugate add twice the term's real part to a real signal.
    doubled = half.times(np.where(2 * np.arange(half.shape[0]) % length == 0, 1.0, 2.0))
    return _transformed(doubled, length, length, 1, parallel)


def _roots(powers: NDArray[Any], length: int, sign: int) -> NDArray[Any]:
    roots: NDArray[Any] = np.exp(sign * 2j * np.pi * (powers % length) / length)
    return roots


def _transformed(signal: _Signal, length: int, kept: int, sign: int, parallel: bool) -> _Signal:
    """The first `kept` terms of the discrete Fourier transform of each column, with `sign` in the exponent.

    The columns are filled up to `length` with zeros.
    """
    if length == 1:
        return signal
    passes = (_butterflies if parallel else _vector_fft).radices(length)
    if parallel and passes:
        return _Signal(*_butterflies.transformed(list(signal.resized(length)), passes, sign)).resized(kept)
    if parallel:
        radices = (*range(_RADIX, 1, -1), *range(_RADIX, _LARGEST_MATRIX))
        factor = next((each for each in radices if length % each == 0), 1)
    elif _fits_cache(length, signal.shape[1]):
        return _Signal(*_vector_fft.transformed(signal.parts(), length, kept, sign))
    else:
        factor = _middle_factor(length) if passes else 1
    if factor == 1:
        return _by_convolution(signal, length, kept, sign, parallel)
    return _in_two_steps(signal.resized(length), factor, sign, parallel).resized(kept)


def _middle_factor(number: int) -> int:
    return next(each for each in range(math.isqrt(number), 0, -1) if number % each == 0)


def _in_two_steps(signal: _Signal, factor: int, sign: int, parallel: bool) -> _Signal:
    """Each column is taken as a matrix with `factor` rows, and transformed down and then across."""
    length, columns = signal.shape
    rest = length // factor
    rows = signal.each(_ops.reshape, [factor, rest * columns])
    if parallel:
        matrix = signal.constant(_roots(np.outer(range(factor), range(factor)), factor, sign))
        rows = _product(matrix, rows, lambda *pair: _ops.create("dot_general", pair, dot_dimension_numbers=_FIRST_AXES))
    else:
        rows = _transformed(rows, factor, factor, sign, parallel)
    if rest == 1:
        return rows
    if parallel or length <= _LARGEST_TABLE:
        twiddles = _roots(np.outer(range(factor), range(rest)), length, sign)
        turned = (
            rows.each(_ops.reshape, [factor, rest, columns]).times(twiddles, [0, 1]).each(_ops.transpose, [1, 0, 2])
        )
    else:
        # Two short tables compile far sooner than their outer product.
        step = _middle_factor(factor)
        turned = rows.each(_ops.reshape, [factor // step, step, rest, columns])
        for axis, powers in enumerate([range(0, factor, step), range(step)]):
            turned = turned.times(_roots(np.outer(powers, range(rest)), length, sign), [axis, 2])
        turned = turned.each(_ops.transpose, [2, 0, 1, 3])
    shorter = turned.each(_ops.reshape, [rest, factor * columns])
    return _transformed(shorter, rest, rest, sign, parallel).each(_ops.reshape, [length, columns])


def _by_convolution(signal: _Signal, length: int, kept: int, sign: int, parallel: bool) -> _Signal:
    given = signal.shape[0]
    least = given + kept - 1
    padded = min(odd * elements.power_of_two(-(-least // odd)) for odd in (1, 3, 5))
    chirp = _roots(np.arange(length) ** 2, 2 * length, sign)
    kernel = np.concatenate([chirp[:kept], np.zeros(padded - least), chirp[given - 1 : 0 : -1]]).conj()
    factors = np.fft.fft(kernel) / padded
    if not parallel and _fits_cache(padded // 2, signal.shape[1]):
        return _Signal(*_vector_fft.convolved(signal.parts(), kept, chirp, factors))
    spectrum = _transformed(signal.times(chirp[:given]), padded, padded, -1, parallel)
    return _transformed(spectrum.times(factors), padded, kept, 1, parallel).times(chirp[:kept])
