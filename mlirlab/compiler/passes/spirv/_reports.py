"""How a kernel tells the host of a failure, or of something to print: see `protocol` for the buffer's layout."""

import json
from collections.abc import Sequence

from mlir import ir

from ....backends.vulkan import protocol
from ...ir import regions
from ...ir.diagnostics import note_at
from ._kernels import Array, Kernel
from ._numbers import Number, integer, word

EXIT = "mlirlab_exit"
"""A call of this function ends the thread."""
MESSAGES = "mlirlab.messages"


def buffer(kernel: Kernel) -> Array:
    return kernel.buffer("report", protocol.REPORT, integer(32))


def register(kernel: Kernel, text: str, kind: str = "failure", values: str = "") -> Number:
    """The number of a new message at the current location."""
    message = protocol.Message(kind, *note_at(ir.Location.current, text), values)
    messages = [*(kernel.op.attributes.get(MESSAGES) or ()), ir.StringAttr.get(json.dumps(message))]
    kernel.op.attributes[MESSAGES] = ir.ArrayAttr.get(messages)
    return word(len(messages))


def fail(kernel: Kernel, text: str, details: Sequence[Number] = (), kind: str = "failure") -> None:
    """Record a failure, unless another thread has."""
    report = buffer(kernel)
    with regions.when(report.atomic("Or", protocol.FAILURE, word(protocol.FAILED)).equals(0).value):
        report.atomic("Or", protocol.FAILURE, register(kernel, text, kind))
        for position, each in enumerate(part for detail in details for part in detail.words()):
            report[protocol.DETAILS + position] = each
