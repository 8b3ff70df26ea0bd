"""Building whole tensors."""

from collections.abc import Callable

from mlir import ir
from mlir.dialects import linalg, tensor

from ...ir import build


def sizes(value: ir.Value) -> list[int | ir.Value]:
    of = value.type
    return [tensor.dim(value, build.index(axis)) if of.is_dynamic_dim(axis) else n for axis, n in enumerate(of.shape)]


def empty_like(value: ir.Value, element: ir.Type) -> ir.Value:
    return tensor.empty(sizes(value), element)


def tabulate(target: ir.Value, element: Callable[[list[ir.Value]], ir.Value]) -> ir.Value:
    """A tensor shaped like `target`, each element computed from its indices."""
    rank = target.type.rank
    generic = linalg.GenericOp([target.type], [], [target], [ir.AffineMap.get_identity(rank)], ["parallel"] * rank)
    with ir.InsertionPoint(generic.regions[0].blocks.append(target.type.element_type)):
        linalg.YieldOp([element([linalg.IndexOp(axis).result for axis in range(rank)])])
    return generic.results[0]
