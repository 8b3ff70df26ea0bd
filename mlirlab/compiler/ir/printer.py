"""A snapshot as the text that users read."""

from ..snapshot import Snapshot
from . import session


def text(snapshot: Snapshot) -> str:
    printed: str = session.view(snapshot).get_asm(assume_verified=True)
    return printed
