"""Lower the `affine.apply`, `min` and `max` ops that have a `ceildiv`, which upstream gets wrong for the lowest index.

An op whose result another affine op takes is left to upstream, since that one needs an affine operand.

Before:

    func.func @f(%x: index) -> index {
      %y = affine.apply affine_map<()[x] -> (x ceildiv 7)>()[%x]
      return %y : index
    }

After:

    ...
    %0 = arith.ceildivsi %arg0, %c7 : index
    ...
"""

import functools

from mlir import ir

from ...analysis import affine
from ...ir import build, numbers, walk
from ...ir.numbers import Number, where


def _modulo(dividend: Number, divisor: Number) -> Number:
    rest = dividend.apply("arith.remsi", divisor)
    return where(rest < 0, rest + divisor, rest)


_IN_ARITH = affine.Arithmetic[Number](
    numbers.index,
    add=lambda left, right: left + right,
    multiply=lambda left, right: left * right,
    floordiv=lambda left, right: left.apply("arith.floordivsi", right),
    ceildiv=lambda left, right: left.apply("arith.ceildivsi", right),
    modulo=_modulo,
)


def run(module: ir.Operation) -> None:
    for op in walk.named(module, "affine.apply", "affine.min", "affine.max")[::-1]:
        expressions = op.attributes["map"].value
        parts = (part for each in expressions.results for part in affine.subexpressions(each))
        has_ceildiv = any(isinstance(part, ir.AffineCeilDivExpr) for part in parts)
        if has_ceildiv and not any(user.name.startswith("affine.") for user in walk.users(op.result)):
            with build.before(op):
                build.replace(op, _in_arith(op).value)


def _in_arith(op: ir.Operation) -> Number:
    extreme = "arith.minsi" if op.name == "affine.min" else "arith.maxsi"
    results = _IN_ARITH.apply(op.attributes["map"].value, [Number(each) for each in op.operands])
    return functools.reduce(lambda left, right: left.apply(extreme, right), results)
