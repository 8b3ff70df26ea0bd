"""A linalg op as a statement of a kernel: on loops that it may share with others, and without loops of one trip."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from mlir import ir

from ...analysis import build_linalg, effects, linalg_model
from ...analysis.effects import Effects
from ...analysis.linalg_model import Access, Body, LinalgOp
from ...ir import combiners, indices, walk
from ...ir.indices import Values
from . import _accesses
from ._accesses import Loop, Point
from ._launch import BRIEF, most_trips, volume


class Unmappable(Exception):
    """Says why an op stays on the host."""


@dataclass(frozen=True, eq=False)
class Statement:
    source: LinalgOp
    loops: tuple[Loop | None, ...]
    """None stands for a loop of one trip."""
    parallel: tuple[Loop, ...]
    inputs: tuple[Access[Loop] | ir.Value, ...]
    outputs: tuple[Access[Loop], ...]
    initial: tuple[ir.Value | None, ...]
    """For each output, the scalar that it was filled with just before."""

    @property
    def op(self) -> ir.Operation:
        return self.source.op

    @property
    def body(self) -> Body:
        return self.source.body

    @property
    def reductions(self) -> list[Loop]:
        return [loop for loop in self.loops if loop and loop not in self.parallel]

    @functools.cached_property
    def sources(self) -> dict[ir.Value, Access[Loop] | ir.Value]:
        """Where the value of each of the body's arguments comes from, for those that matter."""
        old = [output if first is None else first for output, first in zip(self.outputs, self.initial, strict=True)]
        pairs = zip(self.body.arguments, [*self.inputs, *old], strict=False)
        kept = self.body.arguments[len(self.inputs) :] if self.reductions else []
        return {argument: source for argument, source in pairs if walk.users(argument) or argument in kept}

    @property
    def ordered(self) -> bool:
        return self.source.ordered

    @property
    def is_brief(self) -> bool:
        if walk.ops(self.op, "scf.while", "scf.parallel", "affine.for", "func.", "cf."):
            return False
        inner = map(most_trips, walk.named(self.op, "scf.for"))
        return volume([*(loop.static for loop in self.loops if loop), *inner], BRIEF + 1) <= BRIEF

    @property
    def has_long_loops(self) -> bool:
        return not self.is_brief and bool(walk.named(self.op, "scf.for", "scf.while"))

    @property
    def accumulators(self) -> Values:
        return self.body.arguments[len(self.inputs) :]

    @property
    def filler(self) -> ir.Value | None:
        """The scalar that it fills a buffer with, if that is all that it does."""
        if self.body.ops or len(self.outputs) != 1 or self.reductions or not self.outputs[0].is_whole:
            return None
        source = self.sources.get(self.body.results[0], self.body.results[0])
        return None if isinstance(source, Access) else source

    @property
    def reads(self) -> list[Access[Loop]]:
        return [source for source in self.sources.values() if isinstance(source, Access)]

    @property
    def effects(self) -> Effects:
        reads, writes = ([access.value for access in each] for each in (self.reads, self.outputs))
        return effects.union([Effects(reads, writes), self.body.effects])

    @functools.cached_property
    def combiners(self) -> list[str] | None:
        """For each output, the op that folds terms into it, if the terms may be folded in any order."""
        if not self.outputs:
            return None
        names = [self.source.combiner(position) for position in range(len(self.outputs))]
        if None in names or (self.ordered and not combiners.ROUNDING.isdisjoint(names)):
            return None
        return [name for name in names if name]

    def renamed(self, changed: Mapping[Loop, Loop]) -> Statement:
        names = {loop: changed.get(loop, loop) for loop in self.loops if loop}
        return dataclasses.replace(
            self,
            loops=tuple(loop and names[loop] for loop in self.loops),
            parallel=tuple(names[loop] for loop in self.parallel),
            inputs=tuple(each.renamed(names) if isinstance(each, Access) else each for each in self.inputs),
            outputs=tuple(each.renamed(names) for each in self.outputs),
        )

    def build(
        self, point: Point, arguments: Mapping[ir.Value, ir.Value], ops: Sequence[ir.Operation], wanted: Values
    ) -> Values:
        """Copy `ops` of the body for one point, and return the copies of the `wanted` values."""

        def counter(number: int) -> ir.Value:
            loop = self.loops[number]
            return indices.value(point[loop] if loop else 0)

        return build_linalg.copy_ops(ops, arguments, counter, wanted)


Item: TypeAlias = Statement | ir.Operation
"""What a block holds: a statement, or an op that stays on the host."""


def effects_of(item: Item) -> Effects:
    return item.effects if isinstance(item, Statement) else effects.within(item)


def read(op: ir.Operation) -> Statement:
    _hoist_counters(op)
    source = linalg_model.read(op)
    assert source
    source = source.with_operands(op, [_uncast(operand) for operand in op.operands])
    if not all(_accesses.is_strided(each.value) for each in source.accesses if each.is_buffer):
        raise Unmappable("a buffer's layout is not strided")
    named = {number: Loop(*source.bound(number)) for number in source.loops}
    single = {loop for loop in named.values() if loop.static == 1}
    loops = tuple(None if loop in single else loop for loop in named.values())
    inputs = tuple(each.renamed(named).without(single) if each.is_buffer else each.value for each in source.inputs)
    outputs = tuple(each.renamed(named).without(single) for each in source.outputs)
    kinds = op.attributes["iterator_types"] if op.name == "linalg.generic" else ["parallel"] * len(loops)
    declared = [loop for loop, kind in zip(loops, kinds, strict=True) if loop and "parallel" in str(kind)]
    parallel = tuple(loop for loop in declared if all(loop in output.loops for output in outputs))
    if not all(output.is_injective and set(output.loops) == set(parallel) for output in outputs):
        raise Unmappable("its iterations do not each write an element of their own")
    return Statement(source, loops, parallel, inputs, outputs, (None,) * len(outputs))


def _hoist_counters(op: ir.Operation) -> None:
    """Move the op's own `linalg.index` ops out of nested regions, to the top of its body."""
    for query in walk.named(op, "linalg.index"):
        if query.parent != op and next(o for o in walk.ancestors(query) if o.name.startswith("linalg.")) == op:
            query.move_before(walk.body(op).operations[0])


def _uncast(value: ir.Value) -> ir.Value:
    """The source of casts that only forget sizes."""
    while (op := walk.producer(value)) is not None and op.name == "memref.cast":
        source = op.operands[0]
        if not (_accesses.is_strided(source) and source.type.has_static_shape):
            break
        value = source
    return value
