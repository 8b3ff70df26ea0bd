"""Division, remainders and square roots that are correctly rounded, which Vulkan's are not.

Its quotient may be 2.5 ulp off, and anything for a divisor above 2**126; its root is looser still, and in `f64` both
may be no better than in `f32`. So the device's result only serves as an estimate for the significands, and the
remainder, which integers give exactly, corrects it.
Subnormals never enter a float instruction, which might flush them.
"""

import math
from collections.abc import Callable

from ...ir.math_functions.floats import bias, copysign, fraction_bits, is_negative
from ...ir.numbers import Number, integer, repeat, where


class _Parts:
    """A float whose magnitude, if finite and not zero, is `scaled * 2**exponent` with `scaled` from 1 to below 2."""

    def __init__(self, x: Number) -> None:
        shift, infinity = fraction_bits(x), x.like(math.inf).bits()
        magnitude = x.bits() & 2 ** (x.width - 1) - 1
        self.is_zero, self.is_infinite = magnitude.equals(0), magnitude.equals(infinity)
        self.is_nan = infinity.below(magnitude)
        # Converting a subnormal's bits, as an integer, shifts their leading one into place.
        is_subnormal = magnitude.below(2**shift)
        normal = where(is_subnormal, magnitude.to(x.type).bits(), magnitude)
        self.exponent = (normal >> shift) - where(is_subnormal, magnitude.like(2 * bias(x) + shift - 1), bias(x))
        fraction = normal & 2**shift - 1
        self.scaled = (fraction | bias(x) << shift).as_type(x.type)
        self.significand = fraction | 2**shift
        """`scaled` as a whole number."""


def _whole(estimate: Number) -> Number:
    """A float that is about 1, as an integer with one more bit of fraction than it has."""
    return (estimate * 2.0 ** (fraction_bits(estimate) + 1)).to(integer(estimate.width))


def _refined(estimate: Number, error: Callable[[Number], Number]) -> Number:
    """Two of Newton's steps take the precision of `f32` to that of `f64`."""
    for _ in range(2 if estimate.width > 32 else 0):
        estimate -= error(estimate)
    return estimate


def _steps(rest: Number, step: Number, like: Number) -> Number:
    """`rest / step` for a small quotient, rounded down, or one more than that."""
    return (rest.to(like.type, signed=True) / step.to(like.type)).apply("math.roundeven").to(rest.type)


def _rounded(digits: Number, is_inexact: Number, exponent: Number, like: Number) -> Number:
    """The float nearest to `digits`, which has one bit too many, with its leading one standing for `2**exponent`."""
    shift, biased = fraction_bits(like), exponent + bias(like)
    dropped = where(biased < 1, 2 - biased, 1).at_most(shift + 3)
    kept = digits >> dropped
    rest = (digits - (kept << dropped)) * 2 + (is_inexact.to(kept.type) | kept & 1)
    bits = (where(biased < 1, 0, biased - 1) << shift) + kept + (1 << dropped).below(rest).to(kept.type)
    return where(exponent > bias(like), math.inf, bits.as_type(like.type))


def _divide(x: Number, y: Number) -> Number:
    top, bottom, shift = _Parts(x), _Parts(y), fraction_bits(x)
    divisor = bottom.significand
    is_smaller = top.significand.below(divisor)
    doubling = is_smaller.to(divisor.type)
    # The products wrap, but their difference is small.
    dividend = top.significand << doubling + (shift + 1)
    scaled = where(is_smaller, top.scaled * 2, top.scaled)
    digits = _whole(_refined(scaled / bottom.scaled, lambda guess: (guess * bottom.scaled - scaled) / bottom.scaled))
    digits += _steps(dividend - digits * divisor, divisor, x)
    rest = dividend - digits * divisor
    result = _rounded(
        where(rest < 0, digits - 1, digits), rest.differs(0), top.exponent - bottom.exponent - doubling, x
    )
    vanishes, overflows = top.is_zero | bottom.is_infinite, top.is_infinite | bottom.is_zero
    result = where(vanishes, 0, where(overflows, math.inf, result))
    signed = copysign(result, (x.bits() ^ y.bits()).as_type(x.type))
    return where(top.is_nan | bottom.is_nan | vanishes & overflows, math.nan, signed)


def _root(x: Number) -> Number:
    parts = _Parts(x)
    doubling = parts.exponent & 1
    square = parts.significand << doubling + (fraction_bits(x) + 2)
    scaled = where(doubling.equals(0), parts.scaled, parts.scaled * 2)
    digits = _whole(_refined(scaled.apply("math.sqrt"), lambda guess: (guess * guess - scaled) / (guess * 2)))
    digits += _steps(square - digits * digits, digits * 2, x)
    rest = square - digits * digits
    result = _rounded(where(rest < 0, digits - 1, digits), rest.differs(0), parts.exponent.signed_shift(1), x)
    result = where(parts.is_infinite | parts.is_nan, x, result)
    return where(parts.is_zero, x, where(is_negative(x), math.nan, result))


def remainder(x: Number, y: Number) -> Number:
    """Long division of the significands, by as many bits at a time as their integers have to spare."""
    top, bottom = _Parts(x), _Parts(y)
    distance = top.exponent - bottom.exponent

    def step(rest: Number, left: Number) -> list[Number]:
        bits = left.at_most(x.width - fraction_bits(x) - 1)
        return [(rest << bits) % bottom.significand, left - bits]

    rest, _ = repeat([top.significand % bottom.significand, distance], lambda _, left: left > 0, step)
    parts = _Parts(rest.to(x.type))
    exponent = parts.exponent + bottom.exponent - fraction_bits(x)
    result = copysign(where(parts.is_zero, 0, _rounded(parts.significand * 2, rest.like(0), exponent, x)), x)
    result = where((distance < 0) | top.is_zero | bottom.is_infinite, x, result)
    return where(top.is_nan | bottom.is_nan | top.is_infinite | bottom.is_zero, math.nan, result)


RULES: dict[str, Callable[..., Number]] = {"arith.divf": _divide, "math.sqrt": _root}
