"""The optimiser. It works on buffers, where tensor code, Toy and raised loops have one form."""

from collections.abc import Sequence

from ...options import Options
from ..snapshot import Snapshot
from ..steps import Step


def on_tensors(options: Options) -> list[Step]:
    return []


def fusion(options: Options) -> list[Step]:
    """What every target starts with, once buffers have their frees."""
    return [Step("fuse-linalg-ops", "linalg", when=("linalg.yield",), quiet=True)] if options.level >= 2 else []


def on_buffers(options: Options) -> list[Step]:
    return fusion(options)


def wants_shapes(options: Options, start: Snapshot, shapes: Sequence[tuple[int, ...]]) -> bool:
    """Whether a call with arguments of these shapes gains from a build for exactly them."""
    return False
