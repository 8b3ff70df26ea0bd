"""Rewrite transfers that permute or broadcast as plain ones with a `vector.transpose` or `vector.broadcast`."""

from mlir import ir

from ...ir import walk
from . import _patterns


def run(module: ir.Operation) -> None:
    maps = {op.attributes["permutation_map"].value for op in walk.ops(module, "vector.transfer_")}
    if any(each != ir.AffineMap.get_minor_identity(each.n_dims, min(each.n_dims, len(each.results))) for each in maps):
        _patterns.apply(module, "transfers")
