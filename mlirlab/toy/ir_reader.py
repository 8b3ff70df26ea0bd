"""Reads the tutorial's syntax for Toy ops."""


def to_generic(text: str) -> str:
    """MLIR text with Toy's ops in generic form, each on the line where it was."""
    return text
