"""The two ways to have tensor cores multiply one stage of panels. Both leave sums in blocks of 16 rows by 8 columns,
with four values in each lane of a warp."""

from __future__ import annotations

import abc

from mlir import ir
from mlir.dialects import arith, llvm, nvgpu, nvvm, vector

from ...ir import indices
from ...ir.indices import Index, Values
from ...ir.kernels import WARP
from ._operands import SIDE, Operand, Panels
from ._tiles import Shape

_TERMS = 16
"""How many elements along the depth one instruction takes."""
Blocks = list[tuple[Index, Index, Values]]
"""Each block's first row, first column and values."""


class Multiplier(abc.ABC):
    def __init__(self, shape: Shape, left: Operand, right: Operand, thread: Index) -> None:
        self.shape, self.left, self.right = shape, left, right
        self.warp, self.lane = thread // WARP, thread % WARP
        self.sum_type = ir.F32Type.get() if left.terms == 1 else ir.IntegerType.get_signless(32)

    def _zeros(self, count: int) -> ir.Value:
        return llvm.mlir_zero(llvm.StructType.get_literal([self.sum_type] * count))

    @abc.abstractmethod
    def zeros(self) -> Values: ...

    @abc.abstractmethod
    def publish(self) -> None:
        """Make this thread's finished copies visible to the instructions that multiply."""

    @abc.abstractmethod
    def multiply(self, address: Index, left: Panels, right: Panels, sums: Values) -> Values:
        """`address` is that of the panels' buffer. On return, earlier stages are no longer being read."""

    @abc.abstractmethod
    def results(self, sums: Values) -> Blocks: ...


class Warpgroups(Multiplier):
    """Hopper's `wgmma`: four warps take 64 whole rows of the tile, asynchronously and straight from the panels."""

    def zeros(self) -> Values:
        return [self._zeros(self.shape.columns // 2)]

    def publish(self) -> None:
        kind, space = map(ir.Attribute.parse, ("#nvvm.proxy_kind<async.shared>", "#nvvm.shared_space<cta>"))
        nvvm.fence_proxy(kind, space=space)

    def multiply(self, address: Index, left: Panels, right: Panels, sums: Values) -> Values:
        (total,) = sums
        kinds = (self.left.kind, self.right.kind, "f32" if self.left.terms == 1 else "s32")
        settings = (
            f"#nvvm.shape<m = 64, n = {self.shape.columns}, k = {_TERMS * self.left.terms}>",
            *(f"#nvvm.wgmma_type<{kind}>" for kind in kinds),
            *("#nvvm.wgmma_scale_out<one>", "#nvvm.wgmma_scale_in<one>", "#nvvm.wgmma_scale_in<one>"),
            f"#nvvm.mma_layout<{'row' if self.left.along_depth else 'col'}>",
            f"#nvvm.mma_layout<{'col' if self.right.along_depth else 'row'}>",
        )
        starts = (left.offset + self.warp // 4 * SIDE * SIDE, right.offset)
        firsts = [_descriptor(address + start * 2) for start in starts]
        nvvm.wgmma_fence_aligned()
        for term in range(0, SIDE, _TERMS):
            moves = [term if operand.along_depth else term * SIDE for operand in (self.left, self.right)]
            descriptors = [_as_i64(first + move * 2 // 16) for first, move in zip(firsts, moves, strict=True)]
            total = nvvm.wgmma_mma_async(total.type, total, *descriptors, *map(ir.Attribute.parse, settings))
        nvvm.wgmma_commit_group_sync_aligned()
        nvvm.wgmma_wait_group_sync_aligned(1)
        return [total]

    def results(self, sums: Values) -> Blocks:
        nvvm.wgmma_wait_group_sync_aligned(0)
        values = _fields(sums[0])
        top = self.warp * 16
        return [(top, 2 * first, values[first : first + 4]) for first in range(0, len(values), 4)]


def _descriptor(address: Index) -> Index:
    """Addresses and strides count in 16 bytes: from panel to panel, and from eight lines to the next eight."""
    panel, eight_lines, swizzle_128_bytes = SIDE * SIDE * 2 // 16, 8 * SIDE * 2 // 16, 1
    return address // 16 % 2**14 + (panel << 16 | eight_lines << 32 | swizzle_128_bytes << 62)


def _as_i64(index: Index) -> ir.Value:
    return arith.index_cast(ir.IntegerType.get_signless(64), indices.value(index))


class Warps(Multiplier):
    """`mma.sync`, from Ampere on: each warp takes 32 rows and half the columns, through its registers."""

    def zeros(self) -> Values:
        return [self._zeros(4)] * (self.shape.columns // 8)

    def publish(self) -> None:
        """A barrier is enough."""

    def multiply(self, address: Index, left: Panels, right: Panels, sums: Values) -> Values:
        settings = (
            f"#nvvm.shape<m = 16, n = 8, k = {_TERMS * self.left.terms}>",
            "#nvvm.mma_layout<row>",
            "#nvvm.mma_layout<col>",
        )
        form = list(map(ir.Attribute.parse, settings))
        kind = ir.Attribute.parse(f"#nvvm.mma_type<{self.left.kind}>")
        options = {"multiplicand_a_ptx_type": kind, "multiplicand_b_ptx_type": kind}
        if self.left.terms > 1:
            options["int_overflow_behavior"] = ir.Attribute.parse("#nvvm.mma_int_overflow<wrapped>")

        def add_terms(term: Index, sums: Values) -> Values:
            lefts = [self._square(self.left, left, top, term) for top in self._starts(0, 16)]
            squares = [self._square(self.right, right, first, term) for first in self._starts(1, 16)]
            pairs = [(a, square[half::2]) for a in lefts for square in squares for half in range(2)]
            return [
                nvvm.mma_sync(c.type, *form, a, b, _fields(c), **options) for (a, b), c in zip(pairs, sums, strict=True)
            ]

        return indices.loop(0, SIDE, _TERMS, sums, add_terms, "full")

    def results(self, sums: Values) -> Blocks:
        corners = [(top, first) for top in self._starts(0, 16) for first in self._starts(1, 8)]
        return [(*corner, _fields(block)) for corner, block in zip(corners, sums, strict=True)]

    def _starts(self, axis: int, step: int) -> list[Index]:
        """The first row (axis 0) or column of each of the warp's blocks."""
        size = self.shape.columns // 2 if axis else 32
        first = (self.warp % 2 if axis else self.warp // 2) * size
        return [first + offset for offset in range(0, size, step)]

    def _square(self, operand: Operand, panels: Panels, position: Index, term: Index) -> Values:
        """16 rows or columns by 16 terms, as four quarters. Each lane gives the address of one line of a quarter."""
        later_terms, later_positions, line = indices.delinearize(self.lane, [2, 2, 8])
        position, term = position + later_positions * 8, term + later_terms * 8
        offset = operand.offset(position + line, term) if operand.along_depth else operand.offset(position, term + line)
        kind = ir.VectorType.get([4, 2], operand.element)
        square = nvgpu.ldmatrix(
            kind, panels.buffer, indices.values([panels.offset + offset]), not operand.along_depth, 4
        )
        quarters = [vector.extract(square, [], [quarter]) for quarter in range(4)]
        if isinstance(operand.element, ir.F16Type):
            return quarters
        return [llvm.bitcast(ir.IntegerType.get_signless(32), quarter) for quarter in quarters]


def _fields(sums: ir.Value) -> Values:
    return [llvm.extractvalue(kind, sums, [number]) for number, kind in enumerate(llvm.StructType(sums.type).body)]
