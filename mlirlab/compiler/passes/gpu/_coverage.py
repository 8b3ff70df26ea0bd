"""Whether a launch writes all of a memref and reads none of it, so that the old contents need not go up."""

from mlir import ir

from ...ir import walk
from ...ir.buffers import Access

OVERWRITES = "mlirlab.overwrites"
"""On a store, promises this of its memref."""


def overwrites(launch: ir.Operation, argument: ir.Value, access: Access) -> bool:
    return any(OVERWRITES in op.attributes for op in walk.users(argument))
