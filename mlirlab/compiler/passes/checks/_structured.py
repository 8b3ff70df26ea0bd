"""Rules for ops on whole arrays."""

from collections.abc import Iterator

from mlir import ir

from ...ir import walk
from ._cases import ALWAYS, differ
from ._faults import Fault, Rule, mismatched, outside, unequal
from ._operands import RANKED, integers, ranked, segments
from ._program import Program, subscripts


def same_shapes(program: Program, op: ir.Operation) -> Iterator[Fault]:
    arrays = [(position, ranked(operand)) for position, operand in enumerate(op.operands)]
    shapes = [(position, program.shape(array)) for position, array in arrays if isinstance(array.type, RANKED)]
    for position, shape in shapes[1:]:
        if len(shape) == len(shapes[0][1]):
            yield from mismatched(shape, shapes[0][1], f"operand {position}")
        else:
            yield Fault(ALWAYS, f"shapes do not match: the ranks are {len(shapes[0][1])} and {len(shape)}")


def indexed(program: Program, op: ir.Operation) -> Iterator[Fault]:
    """A linalg op with indexing maps."""
    for (length, first, first_axis), *others in program.extents(op).values():
        for size, position, axis in others:
            if size != length:
                theirs = f"dimension {first_axis} of operand {first} is {{1}}"
                message = f"shapes do not match: dimension {axis} of operand {position} is {{0}}, but {theirs}"
                yield unequal(size, length, message)
    for position, axis, result in subscripts(op):
        if not isinstance(result, ir.AffineDimExpr):
            counters = [atom.linear() for atom in program.scope(walk.body(op)).counters]
            fault = outside(program.affine(result, counters), program.size(op.operands[position], axis), axis)
            yield fault._replace(message=f"{fault.message} in operand {position}", in_body=True)


def _packing(program: Program, op: ir.Operation) -> Iterator[Fault]:
    packs = op.name == "linalg.pack"
    plain, packed = (program.shape(op.operands[position]) for position in ((0, 1) if packs else (1, 0)))
    tiles = program.mixed(integers(op, "static_inner_tiles"), segments(op)[3] if packs else list(op.operands)[2:])
    tile_of = dict(zip(integers(op, "inner_dims_pos"), tiles, strict=True))
    for tile, size in zip(tiles, packed[len(plain) :], strict=True):
        yield Fault([[-tile]], "tile size {0} is not positive", (tile,))
        yield unequal(size, tile, "shapes do not match: the packed tiles have size {0}, expected {1}")
    for outer, axis in enumerate(integers(op, "outer_dims_perm") or range(len(plain))):
        room = packed[outer] * tile_of.get(axis, 1)
        may_pad = axis in tile_of and (not packs or segments(op)[2])
        message = f"shapes do not match: dimension {axis} has size {{0}}, and its packed form holds {{1}}"
        yield Fault([[plain[axis] - room - 1]] if may_pad else differ(plain[axis], room), message, (plain[axis], room))


RULES: dict[str, Rule] = {
    **dict.fromkeys(("memref.copy", "gpu.memcpy", "linalg.softmax"), same_shapes),
    "bufferization.materialize_in_destination": same_shapes,
    **dict.fromkeys(("linalg.pack", "linalg.unpack"), _packing),
}
