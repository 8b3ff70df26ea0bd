"""Cleaning up affine loops, and raising them to linalg."""

from ...options import Options
from ..snapshot import Snapshot
from ..steps import Step

_LOOPS = ("affine.for", "affine.parallel")


def steps(options: Options, start: Snapshot) -> list[Step]:
    is_toy = start.has("toy.", "#toy.func")
    # Toy has both phases even where it needs no loop.
    plan = [Step(name, "affine", when=() if is_toy else ("affine.",)) for name in ("canonicalize", "cse")]
    if is_toy and options.level > 0:
        plan += [Step(name, "affine", when=_LOOPS) for name in ("affine-loop-fusion", "affine-scalrep")]
    if is_toy or options.level > 0:
        plan.append(Step("raise-affine-to-linalg", "linalg", when=() if is_toy else _LOOPS))
    return plan
