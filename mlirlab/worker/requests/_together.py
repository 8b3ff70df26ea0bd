"""Runs a call's steps on one live module, which is written only where nothing else can tell which steps apply."""

from typing import NamedTuple

from mlir import ir

from ...protocol.signature import Signature
from ...protocol.snapshot import Snapshot
from ...protocol.steps import Role, Step
from ..ir import session, walk
from ..ir.diagnostics import reporting
from . import functions, passes

_CHANGE_ONLY_OPS = (
    *("stablehlo-finish-conversion", "stablehlo-unwrap-scalars", "stablehlo-allow-contraction", "cse"),
    *("erase-unreachable-blocks", "generalize-dynamic-arithmetic", "lower-dynamic-reshapes", "erase-idle-loops"),
    *("fuse-tensor-ops", "read-pieces-in-place", "update-carried-tensors", "legalize-tensor-ops"),
    *("convert-elementwise-to-linalg", "separate-tensors", "guide-bufferization", "protect-tensor-arguments"),
    *("structure-copies", "fuse-linalg-ops", "choose-layouts"),
    *("expand-vector-math", "hoist-temporaries", "outline-loop-nests", "distribute-tiles", "scope-stack-buffers"),
    *("convert-linalg-to-loops", "lower-affine-ceildiv"),
    *("expand-strided-metadata", "lower-affine", "convert-scf-to-cf"),
    *(f"convert-{name}-to-llvm" for name in ("vector", "math", "complex", "index", "arith", "func", "cf", "ub")),
    *("finalize-memref-to-llvm", "freeze-narrowed-vectors", "reconcile-unrealized-casts"),
    *("move-bf16-as-integers", "link-runtime", "declare-weights"),
)
"""Passes that make no kind of type, mark or symbol that a later step asks about: see `Snapshot.has`."""


class Translated(NamedTuple):
    module: ir.Operation
    llvm_ir: str
    entry: Signature | None
    """The signature after `make-executable-abi`, if that was one of the steps."""


def run(steps: list[Step], before: Snapshot) -> Translated:
    """Run those of the steps that apply. The last one translates to LLVM IR.

    Until the ABI is made, shapes that contradict each other may come to light, so a change is verified when it is
    written. After that only the last module is.
    """
    module, known, entry = session.take(before), before, None
    has_abi = all(step.role is not Role.ABI for step in steps)
    for step in steps[:-1]:
        if not step.applies_to(known):
            continue
        passes.change(module, step, known, verify=False)
        if step.name in _CHANGE_ONLY_OPS:
            known = known.with_ops(walk.names(module))
            continue
        old, known = known, session.freeze(module, known)
        module = session.take(known)
        if not has_abi and known != old:
            _verify(module)
        if step.role is Role.ABI:
            has_abi, entry = True, functions.entry_of(module)
    _verify(module)
    listing = passes.change(module, steps[-1], known).listing
    assert listing
    return Translated(module, listing.text, entry)


def _verify(module: ir.Operation) -> None:
    with reporting(module.context):
        module.verify()
