"""Recognising a statement as a batch of matrix products, whatever its loops and subscripts."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

from mlir import ir

from ...analysis.linalg_model import Access
from ...ir import build, combiners, walk
from ._accesses import Loop
from ._launch import volume
from ._statements import Statement

_PRODUCTS = {"arith.addf": "arith.mulf", "arith.addi": "arith.muli"}
_EXTENSIONS = ("arith.extf", "arith.extsi", "arith.extui")
_LARGEST_COPY = 2**29
_MOST_TERM_OPS, _LEAST_OTHER_TERMS = 3, 2**21
_NARROWEST, _TILE = 3, 8
"""With fewer rows or columns, or less than a square and a depth of `_TILE`, tiles are mostly padding."""


@dataclass(frozen=True)
class Factor:
    value: ir.Value
    """One side of the body's product."""
    reads: list[Access[Loop]]
    loops: list[Loop]
    """The parallel loops that only this side depends on."""

    @property
    def narrow(self) -> ir.Value:
        """The value before it is extended to the sum's type."""
        op = walk.producer(self.value)
        return op.operands[0] if op is not None and op.name in _EXTENSIONS else self.value

    @property
    def kind(self) -> str:
        """NVIDIA's name for the type of the narrow value, such as `f16`, or `s8` for a byte with a sign."""
        narrow = self.narrow
        if narrow == self.value or isinstance(narrow.type, ir.FloatType):
            return str(narrow.type)
        return ("s" if walk.holder(self.value).name == "arith.extsi" else "u") + str(narrow.type.width)


@dataclass(frozen=True)
class Contraction:
    statement: Statement
    adder: str
    product: ir.Operation
    batch: list[Loop]
    left: Factor
    right: Factor
    """The side whose loops are the result's columns."""
    is_product: bool = True
    """Otherwise a term is a short function of one element of each side, and `product` is its last op."""

    @property
    def may_fuse(self) -> bool:
        """Whether a product may go into the sum without being rounded."""
        return self.statement.source.may_fuse(self.product, walk.holder(self.statement.body.results[0]))

    @property
    def location(self) -> ir.Location:
        """That of a multiply-add."""
        return build.merged_location([walk.holder(self.statement.body.results[0]), self.product])

    @property
    def suits_tensor_cores(self) -> bool:
        statement, factors = self.statement, (self.left, self.right)
        kinds, sums = {factor.kind for factor in factors}, statement.outputs[0].element
        is_halves = kinds in ({"f16"}, {"bf16"}) and sums.width <= 32
        if statement.ordered or not (is_halves or (kinds in ({"s8"}, {"u8"}) and sums.width == 32)):
            return False
        # A convolution's windows are copied out for them, which multiplies their size.
        windows = [factor for factor in factors if not all(access.is_injective for access in factor.reads)]
        copies = ([*self.batch, *factor.loops, *statement.reductions] for factor in windows)
        return all(volume([loop.static for loop in each], _LARGEST_COPY) < _LARGEST_COPY for each in copies)


def recognise(statement: Statement) -> Contraction | None:
    body = statement.body
    if not statement.reductions or len(statement.outputs) != 1 or not body.is_speculatable or body.uses_index:
        return None
    if statement.is_brief and statement.combiners and statement.op.parent.name == "scf.for":
        return None  # Without tiles, it can share a kernel with the loop.
    (accumulator,), (result,) = statement.accumulators, body.results
    adder = statement.source.combiner(0) or ""
    if not adder or (isinstance(result.type, ir.IntegerType) and result.type.width < 8):
        return None
    product = walk.producer(next(each for each in walk.holder(result).operands if each != accumulator))
    if product is None or product not in body.ops:
        return None
    is_widened = not statement.ordered and combiners.widened(result.type) != result.type
    sides = list(product.operands) if product.name == _PRODUCTS.get(adder) else []
    if sides and adder == "arith.addf" and is_widened and not statement.source.may_fuse(product, walk.holder(result)):
        return None  # Tiles would multiply in f32, and so not round the product.
    found = _with_sides(statement, adder, product, sides) if sides else None
    return found or _of_other_terms(statement, adder, product)


def _of_other_terms(statement: Statement, adder: str, last: ir.Operation) -> Contraction | None:
    """Distances between all pairs, or shortest paths, reuse their operands just as a product does."""
    ops, arguments = statement.body.slice(last.results[0])
    sides = [each for each in arguments if isinstance(statement.sources[each], Access)]
    kinds = {str(each.type) for each in (*sides, *statement.accumulators)}
    is_large = volume([loop.static for loop in statement.loops if loop], 0) >= _LEAST_OTHER_TERMS
    if (
        len(sides) != 2
        or len(ops) > _MOST_TERM_OPS
        or kinds not in ({"f32"}, {"i32"})
        or statement.ordered
        or not is_large
    ):
        return None
    found = _with_sides(statement, adder, last, sides)
    is_wide = found and all(volume([loop.static for loop in each.loops], 0) >= 32 for each in (found.left, found.right))
    return dataclasses.replace(found, is_product=False) if found and is_wide else None


def _with_sides(statement: Statement, adder: str, product: ir.Operation, sides: list[ir.Value]) -> Contraction | None:
    reads = [_reads(statement, side) for side in sides]
    moved = [{loop for access in side for loop in access.loops} for side in reads]
    order = statement.outputs[0].loops_by_stride
    own = [[loop for loop in order if loop in mine - theirs] for mine, theirs in (moved, moved[::-1])]
    rows, columns, depth = (volume([loop.static for loop in loops], _TILE) for loops in (*own, statement.reductions))
    if min(rows, columns) < _NARROWEST or rows * columns < _TILE**2 or depth < _TILE:
        return None
    factors = map(Factor, sides, reads, own)
    left, right = sorted(factors, key=lambda factor: order.index(factor.loops[-1]))
    batch = [loop for loop in order if loop not in own[0] + own[1]]
    return Contraction(statement, adder, product, batch, left, right)


def _reads(statement: Statement, value: ir.Value) -> list[Access[Loop]]:
    sources = (statement.sources[argument] for argument in statement.body.slice(value)[1])
    return [source for source in sources if isinstance(source, Access)]
