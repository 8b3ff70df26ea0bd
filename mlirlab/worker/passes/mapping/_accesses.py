"""Loops that several statements share, and how a thread reaches the elements that they index."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mlir import ir
from mlir.dialects import affine

from ...analysis import buffers
from ...analysis.linalg_model import Access, Subscript
from ...ir import indices, memrefs
from ...ir.indices import Dynamic, Index, Test
from ...ir.numbers import Number, integer

WIDEST = 16
"""The most bytes that one instruction loads or stores."""


@dataclass(eq=False)
class Loop:
    """One dimension of an iteration space: as long as an axis of a buffer."""

    buffer: ir.Value
    axis: int

    @functools.cached_property
    def static(self) -> int | None:
        kind = self.buffer.type
        return None if kind.is_dynamic_dim(self.axis) else int(kind.shape[self.axis])

    def divides_by(self, count: int) -> bool:
        return self.static is not None and self.static % count == 0

    def size(self) -> Index:
        return memrefs.dimension(self.buffer, self.axis)


Point = Mapping[Loop, Index]


@dataclass(frozen=True)
class Padded(Access[Loop]):
    """A read of a buffer as if it began at `starts`, and had `filler` all around it."""

    starts: tuple[int, ...] = ()
    filler: ir.Value = None

    def renamed(self, names: Mapping[Loop, Any]) -> Any:
        return dataclasses.replace(self, subscripts=super().renamed(names).subscripts)

    def is_padded(self, axis: int) -> bool:
        subscript = self.subscripts[axis]
        return bool(self.starts[axis] or not subscript.loop or subscript.loop.static != self.value.type.shape[axis])

    def within(self, point: Point) -> tuple[list[Index], Test]:
        """Indices that lie in the buffer, and whether they are those of the point. A negative one counts as large."""
        found = position(self, point)
        tests = []
        for axis in filter(self.is_padded, range(len(found))):
            at, size = Dynamic(indices.value(found[axis])) - self.starts[axis], self.value.type.shape[axis]
            found[axis] = indices.minimum(at, size - 1)
            tests.append(indices.below(at, size))
        return found, indices.both(*tests)


class Space:
    """Some loops taken as one. It is made on the host, where their sizes are read."""

    def __init__(self, loops: Sequence[Loop]) -> None:
        self.loops = list(loops)
        self.sizes = [loop.size() for loop in loops]
        self.size = indices.product(self.sizes)
        # No position of an empty space is used, but it may be computed.
        self._divisors = [indices.maximum(size, 1) if axis else size for axis, size in enumerate(self.sizes)]

    def point(self, position: Index) -> dict[Loop, Index]:
        return dict(zip(self.loops, indices.delinearize(position, self._divisors), strict=True))

    def narrow_point(self, position: Index) -> dict[Loop, Index]:
        """The same in 32 bits if they are enough, which LLVM cannot tell in a loop. Wide divisions are slow."""
        if isinstance(position, int) or len(self.loops) < 2 or not isinstance(self.size, int) or self.size >= 2**31:
            return self.point(position)
        number, point = Number(position.value).to(integer(32)), dict[Loop, Index]()
        for loop in reversed(self.loops):
            size = loop.static or 1
            digit, number = (number, number) if loop is self.loops[0] else (number % size, number // size)
            point[loop] = Dynamic(digit.to(position.value.type).value)
        return point


def lane_bytes(access: Access[Loop]) -> int | None:
    """The size of an element, for the types that vectors hold."""
    element = access.element
    is_number = isinstance(element, ir.IntegerType | ir.F16Type | ir.BF16Type | ir.F32Type | ir.F64Type)
    return element.width // 8 if is_number and element.width in (8, 16, 32, 64) else None


def is_wide(access: Access[Loop], along: Loop, lanes: int) -> bool:
    """Whether each run of `lanes` steps, from a multiple of `lanes`, is one aligned vector."""
    size, subscripts = lane_bytes(access), access.subscripts
    if not (size and subscripts and subscripts[-1].loop is along):
        return False
    if isinstance(access, Padded) and access.is_padded(len(subscripts) - 1):
        return False
    *outer, last, offset = access.layout
    if last != 1 or any(along in each.loops for each in subscripts[:-1]):
        return False
    moves = [stride for stride, each in zip(outer, subscripts, strict=False) if each != Subscript()]
    return all(each is not None and each % min(lanes, WIDEST // size) == 0 for each in (*moves, offset))


def position(access: Access[Loop], point: Point) -> list[Index]:
    """The indices of the element that one point reaches."""
    return [_index(subscript, point) for subscript in access.subscripts]


def _index(subscript: Subscript[Loop], point: Point) -> Index:
    if subscript.loop is not None:
        return point[subscript.loop]
    if subscript.is_constant:
        return subscript.constant
    loops = subscript.loops
    operands = indices.values([point[loop] for loop in loops])
    return Dynamic(affine.apply(ir.AffineMap.get(len(loops), 0, [subscript.expression(loops)]), operands))


def scratch(loops: Sequence[Loop | Index], element: ir.Type) -> ir.Value:
    """A new buffer with an axis for each loop or size."""
    return memrefs.allocate([each.size() if isinstance(each, Loop) else each for each in loops], element)


def is_strided(buffer: ir.Value) -> bool:
    """Whether this is a strided buffer of anything but memrefs."""
    kind = buffer.type
    return buffers.is_strided(kind) and not isinstance(kind.element_type, ir.MemRefType | ir.UnrankedMemRefType)
