"""Cut linalg ops on buffers into tiles that suit the CPU's caches and vector registers.

Ops that hand results to each other share a loop over tiles, and their temporaries shrink to one tile. The loop is an
`scf.parallel` where threads pay. Each op gets a `mlirlab.schedule` for packing and vectorising.
"""

import math

from mlir import ir
from mlir.dialects import memref

from ...ir import build, processors, upstream, walk
from . import _groups, _indices, _kernel, _order, _schedule, _sizes, _tiles
from ._groups import Group, Member
from ._kernel import Access, Kernel, Subscript
from ._order import Order
from ._sizes import Tiles

_PLAIN_ITERATIONS, _PLAIN_WORK = 128, 2048
"""Below either, plain loops are as fast, and far easier to read."""


def run(module: ir.Operation, *, cpu: str = "") -> None:
    unit, order, changed = processors.named(cpu).vectors, Order(module), False
    for block in _order.blocks(module):
        for group in _groups.find(block, order, unit):
            if _pays(group):
                with build.before(group.members[-1].kernel.op), group.anchor.kernel.op.location:
                    _rewrite(_flattened(group, order, unit), order)
                changed = True
    if changed:
        upstream.run(module, "canonicalize", "cse")


def _pays(group: Group) -> bool:
    members = group.members
    if not any(member.schedule for member in members):
        return bool(group.axes) and _sizes.is_worth_threads(group)
    iterations = max(_schedule.assumed(member.kernel, member.kernel.loops) for member in members)
    large = iterations > _PLAIN_ITERATIONS and sum(member.work for member in members) > _PLAIN_WORK
    return large or any(None in member.kernel.shape for member in members)


def _flattened(group: Group, order: Order, unit: processors.VectorUnit) -> Group:
    """An elementwise op that walks whole buffers in step needs one loop, however short its rows are."""
    kernel, *others = (member.kernel for member in group.members)
    arrays = [each for each in kernel.accesses if each.subscripts]
    in_step = all(each.subscripts == arrays[0].subscripts and _kernel.is_packed(each.value.type) for each in arrays)
    if others or len(kernel.loops) < 2 or not in_step or any(step.name == "linalg.index" for step in kernel.steps):
        return group
    flat = {
        each: Access(_collapsed(each.value), (Subscript.of(0),)) if each in arrays else each for each in kernel.accesses
    }
    inputs, outputs = ([flat[each] for each in part] for part in (kernel.inputs, kernel.outputs))
    line = _kernel.generic(
        inputs, outputs, range(1), lambda contents: kernel.evaluate(lambda each: contents[flat[each]])
    )
    line.op.move_after(kernel.op)
    order.forget(kernel.op)
    return Group([Member(line, _schedule.choose(line, unit), {0: 0})], [0])


def _collapsed(buffer: ir.Value) -> ir.Value:
    of = buffer.type
    size = math.prod(of.shape) if of.has_static_shape else ir.ShapedType.get_dynamic_size()
    return memref.collapse_shape(ir.MemRefType.get([size], of.element_type), buffer, [list(range(of.rank))])


def _rewrite(group: Group, order: Order) -> None:
    last = group.members[-1].kernel.op
    with ir.InsertionPoint(last):
        anchor = group.anchor
        tiles = _sizes.choose(group)
        anchor = group.anchor
        axes = {loop: axis for axis, loop in anchor.loops.items()}
        shapes = _local_shapes(group, tiles) if tiles.parallel else {}
        threaded = _sizes.is_worth_threads(group)
        local = (
            {}
            if threaded
            else {each: _tiles.scratch(shape, each.type.element_type, last) for each, shape in shapes.items()}
        )

        def tile(ranges: _tiles.Ranges) -> None:
            loop = ir.InsertionPoint.current.block.owner.operation
            own = local or {each: _tiles.scratch(shape, each.type.element_type, loop) for each, shape in shapes.items()}
            for member in group.members:
                with member.kernel.op.location:
                    part = _tiles.restrict(
                        member.kernel, {member.loops[axes[at]]: span for at, span in ranges.items()}, own
                    )
                    if schedule := _sizes.schedule_in(member, group, tiles):
                        schedule.attach(part.op)
                    if member is anchor and tiles.reduction:
                        _cut_reduction(part, tiles)

        _tiles.nest(dict(enumerate(_indices.extents(anchor.kernel))), tiles.parallel, threaded, tile)
    for free in group.frees:
        free.move_after(last)
    for member in group.members:
        order.forget(member.kernel.op)


def _cut_reduction(kernel: Kernel, tiles: Tiles) -> None:
    def part(ranges: _tiles.Ranges) -> None:
        _tiles.restrict(kernel, ranges)

    _tiles.nest(dict(enumerate(_indices.extents(kernel))), tiles.reduction, False, part)
    kernel.op.erase()


def _local_shapes(group: Group, tiles: Tiles) -> dict[ir.Value, list[int]]:
    """The temporaries that only the group uses and that are small enough for a tile, each with its shape there."""
    ops, anchor = {member.kernel.op for member in group.members}, group.anchor
    shapes: dict[ir.Value, list[int]] = {}
    room = _sizes.SCRATCH_BYTES * 9 // 8  # Tiles are rounded up to whole blocks of registers.
    for member in group.members:
        cut = {member.loops[axis]: anchor.loops[axis] for axis in group.axes if anchor.loops[axis] in tiles.parallel}
        for output in member.kernel.outputs:
            users = _order.temporary_users(output.value, member.kernel.op.block)
            shape = [
                tiles.bound(anchor.kernel, cut[at.loop]) if at.loop in cut else max(size, 0)
                for at, size in zip(output.subscripts, output.value.type.shape, strict=True)
            ]
            size = math.prod(shape) * _schedule.element_bytes(output)
            if users and ops.issuperset(users) and 0 < size <= room and output.value not in shapes:
                shapes[output.value], room = shape, room - size
    return shapes
