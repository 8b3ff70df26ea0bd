"""Automatic lowering, as data: every step that might be needed, in order, each with the ops that call for it.

A plan can start from IR at any degree of lowering, which is how a module carries on from a stage.
"""

from collections.abc import Sequence

from ...options import Options
from ..snapshot import Snapshot
from ..steps import Step
from . import affine, checks, lowering, native, optimise, toy


def automatic(options: Options, start: Snapshot) -> list[Step]:
    """The steps from `start` to assembly, for the program as written."""
    return [] if toy.is_generic(start) else _plan(options, start)


def for_call(options: Options, start: Snapshot, entry: Sequence[Step], linking: Step) -> list[Step]:
    """The same with what a call adds. `entry` picks and specialises the function."""
    whole = lowering.whole_module()
    steps = _plan(options, start, checks.steps(options), [Step("make-executable-abi", "abi")], [linking])
    return [*whole, *entry, *steps[len(whole) :]]


def _plan(
    options: Options,
    start: Snapshot,
    checking: Sequence[Step] = (),
    abi: Sequence[Step] = (),
    linking: Sequence[Step] = (),
) -> list[Step]:
    return [
        *lowering.front(),
        *checking,
        *lowering.expand(),
        *toy.steps(options),
        *affine.steps(options, start),
        *optimise.on_tensors(options),
        *lowering.bufferize(),
        *abi,
        *lowering.deallocate(),
        *optimise.on_buffers(options),
        *toy.printing(),
        *lowering.to_loops(options),
        *lowering.to_llvm(options),
        *linking,
        *native.steps(options),
    ]
