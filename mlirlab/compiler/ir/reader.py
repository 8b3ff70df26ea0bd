"""MLIR text to a snapshot."""

import time

from mlir import ir

from ...source import Source
from ...toy import ir_reader
from ..snapshot import Outcome
from . import session
from .diagnostics import reporting


def read(source: Source) -> Outcome:
    start = time.perf_counter()
    with reporting(ir.Context.current) as remarks:
        module = ir.Module.parse(ir_reader.to_generic(source.text)).operation
    return Outcome(session.freeze(module), seconds=time.perf_counter() - start, notes=tuple(remarks))
