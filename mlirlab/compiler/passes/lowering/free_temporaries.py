"""Free each buffer after its last use, where that use is certain.

Upstream's deallocation takes over the ownership of every buffer, so it rejects code that frees its own and copies
returned arguments. This pass only adds frees: a buffer that is freed already, or might outlive its block, is left
alone. One that an `scf.if`, a loop or a function hands on is freed by whoever receives it.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mlir import ir
from mlir.dialects import arith, memref, scf

from ...ir import buffers, walk
from . import _regions
from ._reserved import READERS
from ._values import uses

_ALLOCATIONS = ("memref.alloc", "bufferization.clone")
_BORROWERS = (
    *("memref.load", "memref.store", "memref.copy", "memref.dim", "memref.rank", "memref.prefetch"),
    *("memref.atomic_rmw", "memref.generic_atomic_rmw", "bufferization.clone", "affine.load", "affine.store"),
    *("affine.vector_", "affine.prefetch", "vector.", "linalg."),
)
_STRUCTURED = ("scf.", "affine.", "linalg.", "vector.mask", "memref.alloca_scope")
_YIELDS = ("scf.yield", "scf.condition", "affine.yield")
_LOOPS = ("scf.for", "affine.for", "scf.while")


class _Life(NamedTuple):
    """What a block does with a buffer that it holds."""

    last: ir.Operation | None
    """The block's last op to use it, other than the terminator."""
    exits: list[int]
    """The terminator's operands that may hold it."""


def run(module: ir.Operation) -> None:
    freer = _Freer(module)
    for function in walk.symbols(module).values():
        if function.name == "func.func":
            freer.fresh_results(function)


class _Freer:
    def __init__(self, module: ir.Operation) -> None:
        self._symbols = walk.symbols(module)
        self._fresh: dict[ir.Operation, set[int]] = {}
        self._returned: dict[ir.Value, list[int] | None] = {}
        self._frees: set[ir.Operation] = set()
        self._terminator = functools.cache(_regions.terminator)  # Finding one takes a walk along its block.

    def fresh_results(self, function: ir.Operation) -> set[int]:
        """Free the function's temporaries. Returns which of its results are new buffers that the caller owns."""
        if function not in self._fresh:
            self._fresh[function] = set()  # What a recursive call sees.
            blocks = list(function.regions[0].blocks)
            handed = [self._block(block) for block in blocks]
            if len(blocks) == 1:
                self._fresh[function] = handed[0]
        return self._fresh[function]

    def _block(self, block: ir.Block) -> set[int]:
        """Free what the block owns. Returns the terminator's operands that hand a buffer on instead."""
        handed = set()
        owned = [each for op in walk.children(block) for each in self._owned_results(op)]
        lives = [(value, unless, self._life(value, block)) for value, unless in owned]
        for value, unless, life in lives:
            if life and not life.exits:
                self._free(value, unless, life.last or walk.holder(value))
            elif life and len(life.exits) == 1 and unless is None:
                leaving = self._terminator(block).operands[life.exits[0]]
                if _uncast(leaving) == value:
                    handed.add(life.exits[0])
        return handed

    def _owned_results(self, op: ir.Operation) -> Iterator[tuple[ir.Value, ir.Value | None]]:
        """The buffers that `op` gives its block, each with the one buffer that it might be instead of a new one."""
        if op.name in _ALLOCATIONS:
            if op.result.type.memory_space is None:  # Upstream cannot lower the others' frees.
                yield op.result, None
        elif op.name == "func.call":
            function = self._symbols.get(op.attributes["callee"].value)
            yield from (
                (op.results[number], None) for number in sorted(self.fresh_results(function) if function else ())
            )
        elif len(op.regions) and op.name.startswith(_STRUCTURED):
            blocks = [block for region in op.regions for block in region.blocks]
            handed = [self._block(block) for block in blocks]
            if op.name in ("scf.if", "affine.if", "scf.index_switch"):
                yield from ((op.results[number], None) for number in sorted(set.intersection(*handed)))
            elif op.name in _LOOPS:
                for number in sorted(handed[-1]):
                    yield from self._carried(op, blocks, number)

    def _carried(self, loop: ir.Operation, blocks: list[ir.Block], number: int) -> Iterator[tuple[ir.Value, ir.Value]]:
        """Each trip yields a new buffer as its value `number`: have the next trip free it."""
        body, result = blocks[-1], number
        if loop.name == "scf.while":
            test, condition = self._life(blocks[0].arguments[number], blocks[0]), self._terminator(blocks[0])
            if not test or len(test.exits) != 1 or condition.operands[test.exits[0]] != blocks[0].arguments[number]:
                return
            result = test.exits[0] - 1
        initial = loop.operands[len(loop.operands) - len(self._terminator(body).operands) + number]
        incoming = body.arguments[len(body.arguments) - len(loop.results) + result]
        life = self._life(incoming, body)
        if life and not life.exits:
            self._free(incoming, initial, life.last or body.operations[0].operation)
            yield loop.results[result], initial

    def _life(self, buffer: ir.Value, block: ir.Block) -> _Life | None:
        """None if the buffer is freed, or may be kept anywhere that cannot be seen."""
        last, exits, end = None, set(), self._terminator(block)
        seen, pending = {buffer}, [buffer]
        while pending:
            for user, position in uses(pending.pop()):
                if user == end:
                    exits.add(position)
                    continue
                aliases, within = self._aliases(user, position), _ancestor_in(block, user)
                if aliases is None or within is None or within == end:
                    return None
                last = within if last is None or last.is_before_in_block(within) else last
                pending += [alias for alias in aliases if alias not in seen]
                seen.update(aliases)
        return _Life(last, sorted(exits))

    def _aliases(self, op: ir.Operation, position: int) -> Sequence[ir.Value] | None:
        """The values that may hold the op's operand afterwards. None if that is not known."""
        if op.name in buffers.VIEWS or op.name in ("arith.select", "scf.for", "scf.while", "affine.for", *_YIELDS):
            return buffers.use_of(op, position)[1]
        if op in self._frees:  # It frees a new buffer that has taken this one's place.
            return ()
        if op.name.startswith(_BORROWERS):
            return None if position == 0 and op.name.endswith(".store") else ()
        if op.name == "memref.extract_aligned_pointer_as_index":
            return () if all(user.name == "arith.cmpi" for user in walk.users(op.result)) else None
        function = self._symbols.get(op.attributes["callee"].value) if op.name == "func.call" else None
        if function is None or not walk.has_body(function):
            return () if function and walk.symbol(function).startswith(READERS) else None
        argument = walk.body(function).arguments[position]
        if argument not in self._returned:
            self._returned[argument] = None  # What a recursive call sees.
            life = self._life(argument, walk.body(function)) if len(function.regions[0].blocks) == 1 else None
            self._returned[argument] = life.exits if life else None
        exits = self._returned[argument]
        return None if exits is None else [op.results[number] for number in exits]

    def _free(self, buffer: ir.Value, unless: ir.Value | None, after: ir.Operation) -> None:
        with ir.InsertionPoint.after(after), walk.holder(buffer).location:
            if unless is None:
                self._frees.add(memref.DeallocOp(buffer).operation)
                return
            first, second = (memref.extract_aligned_pointer_as_index(value) for value in (buffer, unless))
            with ir.InsertionPoint(scf.IfOp(arith.cmpi(arith.CmpIPredicate.ne, first, second)).then_block):
                self._frees.add(memref.DeallocOp(buffer).operation)
                scf.yield_([])


def _uncast(value: ir.Value) -> ir.Value:
    while (op := walk.producer(value)) is not None and op.name in (
        "memref.cast",
        "memref.expand_shape",
        "memref.collapse_shape",
    ):
        value = op.operands[0]
    return value


def _ancestor_in(block: ir.Block, op: ir.Operation) -> ir.Operation | None:
    """The op of `block` that holds `op`, unless `op` may run after that one has finished."""
    while op.block != block:
        op = op.parent
        if not op.name.startswith(_STRUCTURED):
            return None
    return op
