"""Kernels in which each thread computes a few output elements by itself."""

from collections.abc import Sequence

from ...analysis import buffers
from ...ir import indices
from ...ir.elements import power_of_two
from ...ir.indices import Index, Values
from . import _accesses
from ._accesses import Loop, Point, Space
from ._groups import Group
from ._launch import BUSY, THREADS, Device, launch, volume
from ._packs import ONE, Lanes, Pack
from ._statements import Statement

_UNROLL = 4
_TILE = 32
_SCHEDULERS = 512
"""A large GPU runs about so many warps at once. Threads with long loops are spread over all of them."""


def build(device: Device, group: Group) -> None:
    has_effects = any(each.body.effects.writes or each.body.effects.unknown for each in group.statements)
    is_regular = device.optimise and bool(group.stored) and not has_effects
    is_simple = is_regular and not any(each.reductions for each in group.statements)
    if is_simple and device.wide:
        group = _flattened(group)
    builder = _Builder(device, group)
    loops = builder.loops
    is_large = volume([loop.static for loop in loops], BUSY) >= _UNROLL * BUSY
    if not (is_simple and loops):
        has_lanes = is_regular and is_large and device.wide and bool(loops)
        if has_lanes and (lanes := Lanes.widest(loops[-1], [*group.loaded, *group.stored])) != ONE:
            builder.vectors(lanes)
        else:
            builder.scalars(1)
    elif across := _transposed(group, loops[-1]):
        builder.tiles(across)
    elif device.wide and (lanes := Lanes.widest(loops[-1], [*group.loaded, *group.stored], tail=True)) != ONE:
        builder.vectors(lanes)
    else:
        builder.scalars(_UNROLL if is_large else 1)


class _Builder:
    def __init__(self, device: Device, group: Group) -> None:
        self._device, self._group = device, group
        written = next(iter(group.stored), None)
        self.loops = written.loops_by_stride if written else group.outer
        self._sizes = {loop: loop.size() for each in group.statements for loop in each.loops if loop}

    def scalars(self, count: int) -> None:
        """Each thread takes `count` points a workgroup apart, so that its loads are in flight together."""
        space = Space(self.loops)
        threads = _threads(space.size)
        if isinstance(space.size, int) and any(each.has_long_loops for each in self._group.statements):
            threads = min(threads, power_of_two(-(-space.size // _SCHEDULERS)))
        with launch(self._device, indices.divide_up(space.size, threads * count), threads) as kernel:
            first = kernel.block * (threads * count) + kernel.thread
            if count == 1:
                with indices.when(indices.below(first, space.size)):
                    self._run([Pack(space.point(first))])
            else:
                positions = [first + step * threads for step in range(count)]
                self._run([Pack(space.point(each), valid=indices.below(each, space.size)) for each in positions])

    def vectors(self, lanes: Lanes) -> None:
        rows, last = Space(self.loops[:-1]), self.loops[-1]
        across = indices.divide_up(self._sizes[last], lanes.count)
        total = rows.size * across
        threads = _threads(total)
        with launch(self._device, indices.divide_up(total, threads), threads) as kernel:
            position = kernel.block * threads + kernel.thread
            with indices.when(indices.below(position, total)):
                row, column = indices.delinearize(position, [rows.size, across]) if rows.loops else (0, position)
                self._run_lanes({**rows.point(row), last: column * lanes.count}, lanes)

    def tiles(self, down: Loop) -> None:
        """Each thread takes four points of a square, whose sectors of memory are used whole whichever way they run."""
        last, output = self.loops[-1], next(iter(self._group.stored))
        is_wide = self._device.wide and last.divides_by(4) and _accesses.is_wide(output, last, 4)
        batch = Space([loop for loop in self.loops if loop not in (down, last)])
        grid = [batch.size, *(indices.divide_up(self._sizes[loop], _TILE) for loop in (down, last))]
        with launch(self._device, indices.product(grid), THREADS) as kernel:
            number, top, left = indices.delinearize(kernel.block, grid)
            row, column = indices.delinearize(kernel.thread, [_TILE, 8] if is_wide else [8, _TILE])
            packs = []
            for y, x in [(row, column * 4)] if is_wide else [(row * 4 + step, column) for step in range(4)]:
                point = {down: top * _TILE + y, last: left * _TILE + x}
                inside = indices.both(*(indices.below(at, self._sizes[loop]) for loop, at in point.items()))
                packs.append(Pack(batch.point(number) | point, Lanes(last, 4, wide=True) if is_wide else ONE, inside))
            self._run(packs)

    def _run_lanes(self, point: Point, lanes: Lanes) -> None:
        last = self.loops[-1]
        size, start = self._sizes[last], point[last]
        whole = last.divides_by(lanes.count) or indices.below(start + (lanes.count - 1), size)

        def one(step: Index, _: Values) -> Values:
            return self._run([Pack({**point, last: step})])

        indices.either(
            whole, [], lambda: self._run([Pack(point, lanes)]), lambda: indices.loop(start, size, 1, [], one)
        )

    def _run(self, packs: Sequence[Pack]) -> Values:
        group = self._group
        for pack in packs:
            for access in group.loaded:
                if set(access.loops) <= set(group.outer):
                    pack.read(access)
        for pack in packs:
            for statement in group.statements:
                if statement.reductions:
                    initial = [each for lane in range(pack.lanes.count) for each in pack.initial(statement, lane)]
                    totals = self._reduce(statement, pack, pack.point, initial)
                    for position, output in enumerate(statement.outputs):
                        pack.values[output] = totals[position :: len(statement.outputs)]
                else:
                    pack.run(statement)
            pack.store(group.stored)
        return []

    def _reduce(self, statement: Statement, outer: Pack, point: Point, totals: Values) -> Values:
        """The reduction's loops in their own order."""
        loop = next((loop for loop in statement.reductions if loop not in point), None)
        if loop is None:
            return Pack(point, outer.lanes, outer=outer).fold_each(statement, totals)

        def trip(counter: Index, carried: Values) -> Values:
            return self._reduce(statement, outer, {**point, loop: counter}, carried)

        return indices.loop(0, self._sizes[loop], 1, totals, trip)


def _threads(work: Index) -> int:
    return min(THREADS, max(work, 1)) if isinstance(work, int) else THREADS


def _transposed(group: Group, last: Loop) -> Loop | None:
    """A loop along which some buffer is contiguous while `last` strides through it."""
    for access in (*group.loaded, *group.stored):
        loops = access.loops_by_stride
        if last in loops[:-1] and all((loop.static or _TILE) >= 16 for loop in (last, loops[-1])):
            return loops[-1]
    return None


def _flattened(group: Group) -> Group:
    """The same work as one loop, if all buffers are laid out alike."""
    moving = [access for access in group.accesses if access.loops]
    if len(group.outer) < 2 or any(each.body.uses_index for each in group.statements):
        return group
    order = group.written[0].loops_by_stride
    kinds = [each.value.type for each in moving]
    is_packed = all(buffers.is_packed(kind) and kind.memory_space is None for kind in kinds)
    if not (is_packed and all(each.loops_by_stride == order and each.is_whole for each in moving)):
        return group
    return group.flattened()
