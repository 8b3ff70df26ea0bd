"""Contractions on NVIDIA's tensor cores: of 16-bit floats, summed in f32, and of bytes, summed in i32.

Tiles of both factors flow through a ring of stages in workgroup memory. The finished sums pass through the same
memory, so that the statements after them see whole rows and can access 16 bytes at a time.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from mlir import ir
from mlir.dialects import arith, gpu, memref, nvvm

from ...ir import indices
from ...ir.indices import Dynamic, Index, Values
from ...ir.kernels import WARP, in_workgroup
from . import _packs
from ._launch import Kernel, launch
from ._multipliers import Multiplier, Warpgroups, Warps
from ._operands import CHUNK, SIDE, Operand, Panels, terms_in_element
from ._packs import Lanes
from ._tiles import Problem, Shape, Tile


@dataclass(frozen=True)
class Staged(Shape):
    stages: int

    @property
    def threads(self) -> int:
        return 2 * self.rows

    @property
    def stage(self) -> int:
        """The elements in one stage."""
        return (self.rows + self.columns) * SIDE


_HOPPER = (
    Staged(128, 256, SIDE, speed=1, together=1, stages=4),
    Staged(128, 128, SIDE, speed=0.78, together=1, stages=4),
    Staged(64, 64, SIDE, speed=0.55, together=1, stages=4),
)
_AMPERE = (Staged(128, 128, SIDE, speed=1, together=1, stages=3), Staged(64, 64, SIDE, speed=0.6, together=1, stages=3))


def build(problem: Problem) -> None:
    is_hopper = problem.device.chip == "sm_90a"
    shape = problem.best(_HOPPER if is_hopper else _AMPERE)
    shape = replace(shape, depth=SIDE * terms_in_element(problem.contraction.left))
    left = Operand(problem, problem.contraction.left, problem.rows)
    right = Operand(problem, problem.contraction.right, problem.columns)
    grid = problem.grid(shape)
    size = max(shape.stages * shape.stage * 2, shape.rows * (shape.columns + CHUNK) * 4)
    dynamic_bytes = arith.constant(ir.IntegerType.get_signless(32), size)
    with launch(problem.device, indices.product(grid), shape.threads, dynamic_bytes) as kernel:
        multiplier = (Warpgroups if is_hopper else Warps)(shape, left, right, kernel.thread)
        _Workgroup(problem, shape, kernel, problem.tile(shape, grid, kernel.block), multiplier).run()
    left.free()
    right.free()


class _Workgroup:
    def __init__(self, problem: Problem, shape: Staged, kernel: Kernel, tile: Tile, multiplier: Multiplier) -> None:
        self._problem, self._shape, self._thread, self._tile = problem, shape, kernel.thread, tile
        self._multiplier = multiplier
        self._memory = gpu.dynamic_shared_memory(
            in_workgroup([ir.ShapedType.get_dynamic_size()], ir.IntegerType.get_signless(8))
        )
        # The swizzle is a function of addresses, so this relies on the memory starting at a multiple of 1024.
        self._address = Dynamic(memref.extract_aligned_pointer_as_index(self._memory))
        self._ring = self._view([shape.stages * shape.stage], multiplier.left.element)
        self._steps = problem.steps(shape)

    def run(self) -> None:
        indices.loop(0, self._shape.stages - 1, 1, [], self._request, "disable")
        self._await_stage(later=self._shape.stages - 2)
        sums = indices.loop(0, self._steps, 1, self._multiplier.zeros(), self._step, "disable")
        blocks = self._multiplier.results(sums)
        gpu.barrier()
        self._finish(blocks)

    def _view(self, shape: list[int], element: ir.Type) -> ir.Value:
        return memref.ViewOp(in_workgroup(shape, element), self._memory, indices.value(0), []).result

    def _panels(self, step: Index) -> tuple[Panels, Panels]:
        shape = self._shape
        start = step % shape.stages * shape.stage
        return Panels(self._ring, start, shape.rows), Panels(self._ring, start + shape.rows * SIDE, shape.columns)

    def _request(self, step: Index, _: Values) -> Values:
        tile, shape, multiplier = self._tile, self._shape, self._multiplier
        with indices.when(indices.below(step, self._steps)):
            start = tile.first_term + step * shape.depth
            sides = zip((multiplier.left, multiplier.right), (tile.row, tile.column), self._panels(step), strict=True)
            for operand, origin, panels in sides:
                operand.request(tile.batch, origin, start, panels, self._thread, shape.threads)
        nvvm.cp_async_commit_group()
        return []

    def _await_stage(self, later: int) -> None:
        """Wait for all threads' copies, but for the `later` stages requested last."""
        nvvm.cp_async_wait_group(later)
        self._multiplier.publish()
        gpu.barrier()

    def _step(self, step: Index, sums: Values) -> Values:
        stages = self._shape.stages
        with self._problem.contraction.location:
            sums = self._multiplier.multiply(self._address, *self._panels(step), sums)
        # Past this barrier the next stage is there, and nothing still reads the one before this.
        self._await_stage(later=stages - 3)
        self._request(step + (stages - 1), [])
        return sums

    def _finish(self, blocks: list[tuple[Index, Index, Values]]) -> None:
        shape = self._shape
        # The padding spreads a block's rows over the banks.
        sums = self._view([shape.rows, shape.columns + CHUNK], self._multiplier.sum_type)
        row, pair = indices.delinearize(self._thread % WARP, [8, 4])
        for top, left, values in blocks:
            for half in range(2):
                _packs.put(values[2 * half : 2 * half + 2], sums, [top + row + 8 * half, left + pair * 2])
        gpu.barrier()
        # A warp's store costs the same for every 32 bytes that it touches, so it leaves no gaps.
        count = Lanes.widest(self._problem.columns.loops[-1], self._problem.group.stored).count
        lines = shape.threads * count // shape.columns
        line, chunk = indices.delinearize(self._thread, [lines, shape.columns // count])

        def finish_line(first: Index, _: Values) -> Values:
            place = [first + line, chunk * count]
            self._problem.finish(self._tile, place[0], place[1], _packs.get(sums, place, count))
            return []

        indices.loop(0, shape.rows, lines, [], finish_line, "disable" if count > 1 else "")
