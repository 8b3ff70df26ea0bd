"""Expand torch-mlir's sort to the loops of a stable merge sort. Its own lowering is a bubble sort.

Before:

    func.func @f(%x: tensor<8xi32>) -> tensor<8xi32> {
      %r = "tm_tensor.sort"(%x) ({
      ^bb0(%a: i32, %b: i32):
        %ordered = arith.cmpi sle, %a, %b : i32
        "tm_tensor.yield"(%ordered) : (i1) -> ()
      }) {dimension = 0, operandSegmentSizes = array<i32: 0, 1>} : (tensor<8xi32>) -> tensor<8xi32>
      return %r : tensor<8xi32>
    }

After:

    ...
    %0 = bufferization.alloc_tensor() : tensor<8xi32>
    ...
    scf.for ...
    arith.cmpi sle, ...
    tensor.insert ...
"""

import functools

from mlir import ir

from ...ir import build, merge_sort, regions, walk
from ...ir.indices import Values
from ...ir.numbers import Number


def run(module: ir.Operation) -> None:
    for op in walk.named(module, "tm_tensor.sort"):
        of, axis = op.operands[0].type, op.attributes["dimension"].value
        if isinstance(of, ir.RankedTensorType) and of.has_static_shape and 0 <= axis < of.rank:
            with build.before(op):
                results = merge_sort.sorted_along(list(op.operands), axis, functools.partial(_precedes, op))
            build.replace(op, *results)


def _precedes(op: ir.Operation, first: Values, second: Values) -> Number:
    """The op's region says whether a pair may stay in its order, as equal elements may."""
    *body, end = walk.children(walk.body(op))
    swapped = [scalar for pair in zip(second, first, strict=True) for scalar in pair]
    copies = dict(zip(walk.body(op).arguments, swapped, strict=True))
    for each in body:
        regions.copy(each, copies)
    return ~Number(copies.get(end.operands[0], end.operands[0]))
