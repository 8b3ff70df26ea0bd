"""Compiles the simulator's runtime."""

from ...ir import machine


def assemble(text: str) -> bytes:
    """As `machine.assemble`, with the small helpers inlined: some run for every access of every thread."""
    target = machine.target_machine("", 1)
    module = machine.parse(text, target)
    machine.optimize(module, target, 0)
    code: bytes = target.emit_object(module)
    return code
