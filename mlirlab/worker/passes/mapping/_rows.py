"""Kernels in which a team of threads shares each row: its reductions, and the elementwise work along it.

A row that fits in the team's registers is loaded once. A longer one is swept once for each reduction.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mlir import ir
from mlir.dialects import arith, gpu

from ...ir import combiners, indices
from ...ir.elements import power_of_two
from ...ir.indices import Index, Values
from ...ir.kernels import WARP
from . import _groups, _packs
from ._accesses import Loop, Space
from ._groups import Group
from ._launch import BUSY, THREADS, Device, Kernel, launch, volume
from ._packs import ONE, Lanes, Pack, Stores
from ._statements import Statement

_PACKS = 4
"""How many loads of a buffer each thread has in flight."""
_REGISTERS = 32
"""How many elements of a row a thread can keep."""
_STORED_TOGETHER = 16
"""A store of fewer neighbouring elements than this costs as much."""
_LARGEST_TEAM = 1024
_TYPICAL = 4096
"""The guess for a dynamic size."""


@dataclass(frozen=True)
class Layout:
    outer: list[Loop]
    inner: list[Loop]
    side_by_side: bool
    """Whether neighbouring threads take neighbouring rows, since those are what is contiguous."""
    lanes: Lanes
    team: int
    packs: int
    resident: bool

    @property
    def rows(self) -> int:
        """How many a workgroup takes."""
        return max(THREADS // self.team, 1)

    @property
    def sweep(self) -> int:
        """How many elements of a row the team takes at a time."""
        return self.team * self.packs * self.lanes.count


def layout(device: Device, group: Group) -> Layout:
    reduction = next(each for each in group.statements if each.reductions)
    along_rows = [access.loops_by_stride for access in group.accesses if not set(access.loops) <= set(group.outer)]
    main = max(
        along_rows, key=lambda loops: volume([loop.static for loop in loops], _TYPICAL), default=reduction.reductions
    )
    order = [*(loop for loop in (*group.outer, *reduction.reductions) if loop not in main), *main]
    outer, inner = ([loop for loop in order if (loop in group.outer) == wanted] for wanted in (True, False))
    rows, length = (volume([loop.static for loop in loops], _TYPICAL) for loops in (outer, inner))
    side_by_side = order[-1] in outer
    lanes = Lanes.widest(inner[-1], group.accesses) if device.wide and not side_by_side else ONE
    steps = max(length // lanes.count, 1)
    may_stay = all(loop.static is not None for loop in inner) and len(list(_phases(group))) > 1
    if side_by_side:
        team = min(
            THREADS // min(power_of_two(rows), WARP), power_of_two(steps // _PACKS), power_of_two(2 * BUSY // rows)
        )
    else:
        largest = _LARGEST_TEAM if device.cuda and may_stay else THREADS
        to_coalesce = min(power_of_two(-(-steps // _PACKS)), WARP)
        if any(inner[-1] in output.loops for output in group.stored):
            to_coalesce = max(to_coalesce, min(power_of_two(steps), _STORED_TOGETHER // lanes.count))
        to_fill_device = min(power_of_two(steps), power_of_two(BUSY // rows), THREADS)
        team = min(max(to_coalesce, to_fill_device, power_of_two(-(-length // _REGISTERS))), largest)
    packs = -(-steps // team)
    resident = may_stay and packs * lanes.count <= _REGISTERS * (2 if team <= THREADS else 1)
    packs = packs if resident else min(packs, _PACKS * (2 if lanes.count == 1 else 1))
    return Layout(outer, inner, side_by_side, lanes, team, packs, resident)


def parts(device: Device, group: Group) -> int:
    plan = layout(device, group)
    rows, length = (volume([loop.static for loop in loops], 2**22) for loops in (plan.outer, plan.inner))
    if not plan.side_by_side and length <= _LARGEST_TEAM * _REGISTERS:
        return 1
    count = min(2 * BUSY // (rows * plan.team), length // (2 * plan.sweep))
    return count if count >= 4 else 1


def build(device: Device, group: Group, part: Loop | None = None) -> None:
    plan = layout(device, group)
    rows, row = Space(plan.outer), Space(plan.inner)
    with launch(device, indices.divide_up(rows.size, plan.rows), plan.rows * plan.team) as kernel:
        _Team(device, kernel, group, plan, rows, row, part).run()


def _phases(group: Group) -> Iterator[list[Statement]]:
    """Runs of statements that need one sweep of the row, and lone statements that need none."""
    phase: list[Statement] = []
    for statement in group.statements:
        if phase and not group.inner(statement):
            yield phase
            phase = []
        phase.append(statement)
        if statement.reductions or not group.inner(statement):
            yield phase
            phase = []
    if phase:
        yield phase


def _with_recomputation(group: Group) -> list[list[Statement]]:
    """The phases, each of which repeats what earlier ones computed for it where it can: that beats a trip to memory."""
    phases: list[list[Statement]] = []
    repeatable: list[Statement] = []
    for phase in _phases(group):
        needed = _groups.needed(phase)
        repeated = [each for each in repeatable if each.outputs[0] in needed]
        phases.append(repeated + phase)
        # What changes only a row's own values is no obstacle: a repeat gets those that the original had.
        for statement in (each for each in phase if group.inner(each) and not each.reductions):
            written = set(statement.outputs)
            is_simple = len(written) == 1 and statement.body.is_speculatable
            repeatable = [each for each in repeatable if written.isdisjoint((*each.reads, *each.outputs))]
            if is_simple and written.isdisjoint(statement.reads):
                repeatable.append(statement)
    return phases


class _Team:
    def __init__(
        self, device: Device, kernel: Kernel, group: Group, plan: Layout, rows: Space, row: Space, part: Loop | None
    ) -> None:
        self._device, self._kernel, self._group, self._plan, self._row = device, kernel, group, plan, row
        if plan.side_by_side:
            self._member, local = indices.delinearize(kernel.thread, [plan.team, plan.rows])
        else:
            local, self._member = indices.delinearize(kernel.thread, [plan.rows, plan.team])
        number = kernel.block * plan.rows + local
        self._outer = Pack(rows.point(number), valid=indices.below(number, rows.size))
        self._start = self._outer.point[part] * plan.sweep if part else 0
        self._step = (part.size() if part else 1) * plan.sweep
        self._exchange_buffers: dict[ir.Type, ir.Value] = {}
        self._exchanges = 0

    def run(self) -> None:
        group, outer = self._group, self._outer
        per_row = {access for access in group.accesses if set(access.loops) <= set(group.outer)}
        for access in group.loaded:
            if access in per_row:
                outer.read(access)
        resident = self._packs(0) if self._plan.resident else None
        phases = list(_phases(group)) if resident else _with_recomputation(group)
        bound: dict[Statement, Statement] = {}
        for number, phase in enumerate(phases):
            if not group.inner(phase[0]):
                outer.run(phase[0])
                continue
            later = [statement for each in phases[number + 1 :] for statement in each]
            replaced = {output for statement in later for output in statement.outputs}
            passed_on = [] if resident else _groups.needed(later)
            stored = {
                output: group.overwrites(output)
                for statement in phase
                for output in statement.outputs
                if output not in per_row and (output in passed_on or output in group.stored.keys() - replaced)
            }
            self._phase([bound.setdefault(each, self._with_row_values(each)) for each in phase], stored, resident)
        results = {access: overwrites for access, overwrites in group.stored.items() if access in per_row}
        if self._plan.team > 1 and not results.keys().isdisjoint(group.loaded):
            gpu.barrier()  # The whole team has read what its first member is about to replace.
        with indices.when(indices.below(self._member, 1) if results else True):
            outer.store(results)

    def _with_row_values(self, statement: Statement) -> Statement:
        """The statement with the row's present values as scalar inputs."""
        known = self._outer.values
        return dataclasses.replace(statement, inputs=tuple(known.get(each, [each])[0] for each in statement.inputs))

    def _phase(self, phase: Sequence[Statement], stored: Stores, resident: list[Pack] | None) -> None:
        last = phase[-1]
        names = (last.combiners or []) if last.reductions else []
        totals = [combiners.identity(name, each.element) for name, each in zip(names, last.outputs, strict=False)]
        visit = functools.partial(self._visit, phase, stored)
        if resident:
            totals = visit(resident, totals)
        else:
            size, step = self._row.size, self._step
            totals = indices.loop(
                self._start, size, step, totals, lambda at, each: visit(self._packs(at), each), "disable"
            )
        if names:
            for name, output, first, total in zip(names, last.outputs, self._outer.initial(last), totals, strict=True):
                self._outer.values[output] = [combiners.apply(name, first, self._total(name, total))]

    def _packs(self, start: Index) -> list[Pack]:
        plan, row = self._plan, self._row
        divides = isinstance(row.size, int) and row.size > 0 and row.size % plan.sweep == 0
        positions = [start + (self._member + step * plan.team) * plan.lanes.count for step in range(plan.packs)]
        return [
            Pack(
                {**self._outer.point, **row.narrow_point(position)},
                plan.lanes,
                indices.both(self._outer.valid, divides or indices.below(position, row.size)),
                self._outer,
            )
            for position in positions
        ]

    def _visit(self, phase: Sequence[Statement], stored: Stores, packs: list[Pack], totals: Values) -> Values:
        for access in _groups.needed(phase):
            for pack in packs:
                pack.read(access)
        for pack in packs:
            for statement in phase:
                if statement.reductions:
                    totals = pack.fold(statement, totals)
                else:
                    pack.run(statement)
            pack.store(stored)
        return totals

    def _total(self, name: str, value: ir.Value) -> ir.Value:
        """Combine the members' values in a butterfly, which leaves each of them with the total."""
        plan, thread, kind = self._plan, self._kernel.thread, value.type
        carrier = combiners.widened(kind)
        shuffles = self._device.has_warps and str(carrier) in ("f32", "i32")
        distances = [(plan.rows if plan.side_by_side else 1) << bit for bit in range(plan.team.bit_length() - 1)]
        across_warps = shuffles and not plan.side_by_side
        for distance in distances:
            if across_warps and distance == WARP:
                # Each warp's lanes fetch the totals of the team's warps, and go on by shuffles.
                source = thread - self._member + self._member % (plan.team // WARP) * WARP
                value = combiners.convert(self._fetch(combiners.convert(value, carrier), source), kind)
            mine = combiners.convert(value, carrier)
            if shuffles and (across_warps or distance < WARP):
                theirs = _shuffle(mine, distance if distance < WARP else distance // WARP)
            else:
                theirs = self._fetch(mine, thread ^ distance)
            value = combiners.apply(name, value, combiners.convert(theirs, kind))
        return value

    def _fetch(self, value: ir.Value, source: Index) -> ir.Value:
        """What thread `source` has as `value`. Two rows of workgroup memory take turns, so one barrier is enough."""
        if value.type not in self._exchange_buffers:
            self._exchange_buffers[value.type] = self._kernel.shared([2, self._plan.rows * self._plan.team], value.type)
        buffer, turn = self._exchange_buffers[value.type], self._exchanges % 2
        self._exchanges += 1
        _packs.put([value], buffer, [turn, self._kernel.thread])
        gpu.barrier()
        return _packs.get(buffer, [turn, source])[0]


def _shuffle(value: ir.Value, distance: int) -> ir.Value:
    offset, width = (arith.constant(ir.IntegerType.get_signless(32), each) for each in (distance, WARP))
    return gpu.ShuffleOp(value, offset, width, gpu.ShuffleMode.XOR).shuffleResult
