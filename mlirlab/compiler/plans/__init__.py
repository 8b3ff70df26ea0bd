"""Automatic lowering, as data: every step that might be needed, in order, each with the ops that call for it.

A plan can start from IR at any degree of lowering, which is how a module carries on from a stage.
"""

from collections.abc import Sequence

from ...options import Options
from ..snapshot import Snapshot
from ..steps import Step
from . import affine, lowering, native, optimise, toy


def automatic(
    options: Options,
    start: Snapshot,
    *,
    checks: Sequence[Step] = (),
    abi: Sequence[Step] = (),
    linking: Sequence[Step] = (),
) -> list[Step]:
    """The steps from `start` to assembly. The keywords are what a call adds to the program as written."""
    if toy.is_generic(start):
        return []
    return [
        *lowering.front(),
        *checks,
        *toy.steps(options),
        *affine.steps(options, start),
        *optimise.on_tensors(options),
        *lowering.bufferize(),
        *abi,
        *lowering.deallocate(),
        *optimise.on_buffers(options),
        *lowering.to_loops(options),
        *lowering.to_llvm(options),
        *linking,
        *native.steps(options),
    ]
