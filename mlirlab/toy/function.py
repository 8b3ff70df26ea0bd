"""Generic Toy functions, as Python callables."""

from ..module import Module
from ..runtime import Function


def functions(module: Module) -> dict[str, Function]:
    return {}
