"""The optimiser: fusion on tensors, then tiling, vectorisation and threads on buffers."""

from collections.abc import Sequence

from ...options import Options
from ..snapshot import Snapshot
from ..steps import Step


def on_tensors(options: Options) -> list[Step]:
    return []


def on_buffers(options: Options) -> list[Step]:
    return []


def wants_shapes(options: Options, start: Snapshot, shapes: Sequence[tuple[int, ...]]) -> bool:
    """Whether a call with arguments of these shapes gains from a build for exactly them."""
    return False
