"""Compute sums, products and convolutions of complex numbers from real ones, which threads and vectors can share.

Before:

    func.func @f(%a: tensor<4xcomplex<f32>>, %b: tensor<4xcomplex<f32>>) -> tensor<complex<f32>> {
      %r = stablehlo.dot_general %a, %b, contracting_dims = [0] x [0]
        : (tensor<4xcomplex<f32>>, tensor<4xcomplex<f32>>) -> tensor<complex<f32>>
      return %r : tensor<complex<f32>>
    }

After:

    ...
    stablehlo.real ...
    stablehlo.dot_general ...
    stablehlo.subtract ...
    stablehlo.complex ...
"""

import math

from mlir import ir

from ...ir import build, elements, walk
from . import _ops

_FEWEST_TERMS, _FEWEST_ELEMENTS = 5, 256


def run(module: ir.Operation, *, cpu: bool = False) -> None:
    """With `cpu`, only the products that gain more from vectors than copying their parts takes."""
    for op in _ops.named(module, "reduce", "dot_general", "convolution"):
        is_sum = op.name == "stablehlo.reduce"
        is_complex = all(isinstance(each.type.element_type, ir.ComplexType) for each in op.operands)
        if not is_complex or len(op.results) > 1 or (is_sum and _ops.only_op(op.regions[0]) != "stablehlo.add"):
            continue
        if cpu and (is_sum or _is_small(op)):
            continue
        with build.before(op):
            (a, b), (c, d) = map(_ops.complex_parts, op.operands)
            if is_sum:
                parts = [_on_reals(op, a, c), _on_reals(op, b, d)]
            else:
                parts = [
                    _ops.create("subtract", [_on_reals(op, a, c), _on_reals(op, b, d)]),
                    _ops.create("add", [_on_reals(op, a, d), _on_reals(op, b, c)]),
                ]
            build.replace(op, _ops.create("complex", parts, op.result.type))


def _is_small(product: ir.Operation) -> bool:
    if not all(each.type.has_static_shape for each in product.operands):
        return False
    shapes = [each.type.shape for each in product.operands]
    if max(map(math.prod, shapes)) < _FEWEST_ELEMENTS:
        return True
    _, contracted = _ops.dot_axes(product, 0)
    return product.name == "stablehlo.dot_general" and math.prod(shapes[0][axis] for axis in contracted) < _FEWEST_TERMS


def _real(of: ir.Type) -> ir.Type:
    return elements.like(of, of.element_type.element_type)


def _on_reals(op: ir.Operation, first: ir.Value, second: ir.Value) -> ir.Value:
    clone = op.clone().operation
    clone.operands[0], clone.operands[1] = first, second
    for value in (value for inner in walk.ops(clone) for value in walk.defined(inner)):
        value.set_type(_real(value.type))
    return clone.result
