"""From the Toy dialect to loops on buffers."""

from ...options import Options
from ..snapshot import Snapshot
from ..steps import Step


def steps(options: Options) -> list[Step]:
    return []


def is_generic(start: Snapshot) -> bool:
    """Whether this is Toy with nothing to lower until a call gives it shapes."""
    return False
