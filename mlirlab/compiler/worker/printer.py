"""A snapshot as the text that users read."""

from ...toy import ir_printer, ops
from ..ir import session
from ..snapshot import Snapshot


def text(snapshot: Snapshot) -> str:
    printed: str = session.view(snapshot).get_asm(assume_verified=True)
    return ir_printer.to_custom(printed) if snapshot.has("toy.", f"#{ops.MARK}") else printed
