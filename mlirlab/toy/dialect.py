"""The Toy dialect."""

from mlir import ir


def register(context: ir.Context) -> None:
    """Load the dialect into `context`."""
