"""Automatic lowering, as data: every step that might be needed, in order, each with the ops that call for it.

A plan can start from IR at any degree of lowering, which is how a module carries on from a stage.
"""

import dataclasses
from collections.abc import Sequence

from ... import backends
from ...options import Options
from ...toy import ops
from ..snapshot import Snapshot
from ..steps import Step
from . import affine, checks, gpu, lowering, mapping, native, optimise, toy


def automatic(options: Options, start: Snapshot) -> list[Step]:
    """The steps from `start` to assembly, for the program as written."""
    return [] if toy.is_generic(start) else _plan(_resolved(options, start), start)


def for_call(
    options: Options,
    start: Snapshot,
    entry: Sequence[Step],
    linking: Step,
    small: bool = False,
    views: Sequence[Step] = (),
) -> list[Step]:
    """The same with what a call adds. `entry` picks and specialises the function."""
    options, whole = _resolved(options, start), lowering.whole_module()
    checking = checks.steps(options) if options.target == "cpu" else gpu.checks(options)
    steps = _plan(options, start, checking, [*views, Step("make-executable-abi", "abi")], [linking], small)
    steps = [*whole, *entry, *steps[len(whole) :]]
    # A phase is one run of stages, and Toy's has begun with the input.
    within_toy = ("call", "checks") if start.has(*ops.PRESENT) else ()
    return [dataclasses.replace(step, phase="toy") if step.phase in within_toy else step for step in steps]


def wants_shapes(options: Options, start: Snapshot, shapes: Sequence[tuple[int, ...]]) -> bool:
    """Whether a call with arguments of these shapes gains from a build for exactly them."""
    options = _resolved(options, start)
    return (optimise.wants_shapes if options.target == "cpu" else mapping.wants_shapes)(options, start, shapes)


def _resolved(options: Options, start: Snapshot) -> Options:
    return dataclasses.replace(options, target=backends.resolve(options, start))


def _plan(
    options: Options,
    start: Snapshot,
    checking: Sequence[Step] = (),
    abi: Sequence[Step] = (),
    linking: Sequence[Step] = (),
    small: bool = False,
) -> list[Step]:
    return [
        *lowering.front(),
        *checking,
        *lowering.expand(),
        *toy.steps(options),
        *affine.steps(options, start),
        *lowering.bufferize(),
        *abi,
        *lowering.deallocate(),
        *(optimise.on_buffers(options, small) if options.target == "cpu" else gpu.steps(options, start)),
        *toy.printing(),
        *lowering.to_loops(options),
        *lowering.to_llvm(options),
        *linking,
        *native.steps(options),
    ]
