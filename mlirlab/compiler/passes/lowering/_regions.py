"""Moving the contents of regions."""

from collections.abc import Sequence

from mlir import ir
from mlir.dialects import scf

from ...ir import build, walk


def terminator(block: ir.Block) -> ir.Operation:
    return block.operations[len(block.operations) - 1].operation


def inline(region: ir.Region, before: ir.Operation, arguments: Sequence[ir.Value] = ()) -> list[ir.Value]:
    """Move the region's ops in front of `before`, and return the values that it yields."""
    blocks = list(region.blocks)
    for number in reversed(range(len(arguments))):
        blocks[0].arguments[number].replace_all_uses_with(arguments[number])
        blocks[0].erase_argument(number)
    if len(blocks) == 1:
        *ops, last = walk.children(blocks[0])
        for op in ops:
            op.move_before(before)
        return list(last.operands)

    exits = [last for last in map(terminator, blocks) if not len(last.successors) and "unreachable" not in last.name]
    with build.before(before):
        holder = scf.ExecuteRegionOp([value.type for value in exits[0].operands] if exits else [])
    for block in blocks:
        block.append_to(holder.region)
    for last in exits:
        with build.before(last):
            scf.yield_(list(last.operands))
        last.erase()
    return list(holder.results)
