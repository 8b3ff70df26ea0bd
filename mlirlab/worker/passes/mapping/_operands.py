"""The factors of a contraction as tensor cores need them: 16-bit elements in aligned chunks of eight, copied
asynchronously to swizzled panels in workgroup memory. An element is a float, or the bytes of two consecutive terms."""

from __future__ import annotations

from dataclasses import dataclass

from mlir import ir
from mlir.dialects import memref, nvgpu

from ....protocol import marks
from ...analysis.linalg_model import Access
from ...ir import indices, numbers
from ...ir.indices import Index
from ...ir.numbers import Number
from . import _accesses, _packs
from ._accesses import Point, Space
from ._contractions import Factor
from ._launch import THREADS, launch
from ._tiles import Problem

CHUNK = 8
SIDE = 64
"""A panel has this many lines of this many elements."""


def terms_in_element(factor: Factor) -> int:
    return int(16 // factor.narrow.type.width)


class Operand:
    """It is made on the host. A factor that is not laid out as needed is first copied to a buffer that is."""

    def __init__(self, problem: Problem, factor: Factor, space: Space) -> None:
        self._problem, self._space = problem, space
        self.kind, self.terms = factor.kind, terms_in_element(factor)
        self.along_depth = self.terms > 1 or problem.is_along_depth(factor)
        self._is_turned = self.along_depth != problem.is_along_depth(factor)
        self._slow, self._fast = (space, problem.depth) if self.along_depth else (problem.depth, space)
        moves = {loop for access in factor.reads for loop in access.loops}
        self._batch = [loop for loop in problem.batch.loops if loop in moves]
        value, last = factor.narrow, self._fast.loops[-1]
        self.element = value.type if self.terms == 1 else numbers.integer(16)
        source = problem.statement.sources.get(value)
        is_ready = (
            isinstance(source, Access)
            and self.terms == 1
            and problem.lanes(self._fast, CHUNK).wide
            and _accesses.is_wide(source, last, CHUNK)
        )
        self._access = source if isinstance(source, Access) and is_ready else None
        self._buffer = self._access.value if self._access else self._copy(value)

    def free(self) -> None:
        if not self._access:
            memref.dealloc(self._buffer)

    def request(self, batch: Point, origin: Index, start: Index, panels: Panels, thread: Index, threads: int) -> None:
        """Start to copy this thread's share of the terms from `start`. Zeros stand for what is beyond an edge."""
        lines = threads // CHUNK
        line, chunk = indices.delinearize(thread, [lines, CHUNK])
        swizzled = line * SIDE + (chunk ^ line % CHUNK) * CHUNK
        for first in range(0, panels.width, lines):
            panel, within = divmod(first, SIDE)
            if self.along_depth:
                slow, fast = origin + line + first, start + chunk * (CHUNK * self.terms)
            else:
                slow, fast = start + line + within, origin + chunk * CHUNK + panel * SIDE
            inside = indices.both(indices.below(slow, self._slow.size), indices.below(fast, self._fast.size))
            count = None if inside is True else indices.select(inside, indices.value(CHUNK), indices.value(0))
            target = indices.values([panels.offset + first * SIDE + swizzled])
            position = indices.values(self._indices(batch, slow, fast // self.terms))
            nvgpu.device_async_copy(
                panels.buffer, target, self._buffer, position, CHUNK, src_elements=count, bypass_l1=True
            )

    def offset(self, position: Index, term: Index) -> Index:
        """Where in the panels the chunk is that starts with this element."""
        panel, within = position // SIDE, position % SIDE
        line, column = (within, term) if self.along_depth else (term, within)
        return (panel * SIDE + line) * SIDE + (column // CHUNK ^ line % CHUNK) * CHUNK

    def _indices(self, batch: Point, slow: Index, fast: Index) -> list[Index]:
        if not self._access:
            return [*(batch[loop] for loop in self._batch), slow, fast]
        return _accesses.position(self._access, {**batch, **self._slow.point(slow), **self._fast.point(fast)})

    def _copy(self, value: ir.Value) -> ir.Value:
        problem, batches = self._problem, Space(self._batch)
        count = CHUNK * self.terms
        chunks = indices.divide_up(self._fast.size, count)
        buffer = _accesses.scratch([*batches.sizes, self._slow.size, chunks * CHUNK], self.element)
        order = -1 if self._is_turned else 1  # Neighbouring threads read neighbours in memory.
        sizes = [batches.size, *[self._slow.size, chunks][::order]]
        total = indices.product(sizes)
        with launch(problem.device, indices.divide_up(total, THREADS), THREADS) as kernel:
            position = kernel.block * THREADS + kernel.thread
            with indices.when(indices.below(position, total)):
                number, *place = indices.delinearize(position, sizes)
                batch, (slow, chunk) = batches.point(number), place[::order]
                packs = problem.packs(batch, (self._slow, slow), (self._fast, chunk * count), count)
                values = problem.factors(value, packs)
                if self.terms > 1:
                    wide = [Number(each).to(self.element) for each in values]
                    values = [(low | high << 8).value for low, high in zip(wide[::2], wide[1::2], strict=True)]
                store = _packs.put(values, buffer, self._indices(batch, slow, chunk * CHUNK))
                store.attributes[marks.OVERWRITES] = ir.UnitAttr.get()
        return buffer


@dataclass(frozen=True)
class Panels:
    """Where in workgroup memory one stage of an operand is: `width` rows or columns, by `SIDE` elements."""

    buffer: ir.Value
    offset: Index
    width: int
