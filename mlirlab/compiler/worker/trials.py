"""What the stepper's experiments ask of the worker."""

import contextlib

from mlir import ir

from ...errors import CompileError
from ..ir import upstream
from ..snapshot import Outcome, Snapshot
from ..steps import Step
from . import apply, printer


def would_change(snapshot: Snapshot, step: Step) -> bool:
    """Whether `step` succeeds on the snapshot and changes its text."""
    after = apply.apply(step, Outcome(snapshot)).snapshot
    return after != snapshot and (after.surely_differs_from(snapshot) or printer.text(after) != printer.text(snapshot))


def anchored(steps: list[Step]) -> list[str]:
    """Each step under the ops that `mlir-opt` needs around it."""
    nested = []
    for step in steps:
        # A pass on an interface says what it needs only when it is run.
        with contextlib.suppress(ir.MLIRError, CompileError):
            upstream.run_step(ir.Module.create().operation, step)
        nested.append(upstream.anchored(step).nested)
    return nested
