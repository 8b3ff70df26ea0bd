"""The optimiser: fusion on tensors, then tiling, vectorisation and threads on buffers."""

from ...options import Options
from ..steps import Step


def on_tensors(options: Options) -> list[Step]:
    return []


def on_buffers(options: Options) -> list[Step]:
    return []
