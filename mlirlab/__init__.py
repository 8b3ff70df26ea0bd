"""Explore MLIR: step through every lowering pass, then run the result on numpy arrays."""

# ruff: noqa: E402

from importlib import import_module
from typing import Any

from .support import require_supported_platform

require_supported_platform()  # The imports below need POSIX.

from .errors import ArgumentError, CompileError, Error, RunError
from .module import Module, from_mlir, from_toy, load
from .stages import Stage
from .user_passes import pattern, register_pass

__all__ = [
    "ArgumentError",
    "CompileError",
    "Error",
    "Module",
    "RunError",
    "Stage",
    "from_mlir",
    "from_toy",
    "load",
    "pattern",
    "register_pass",
]

# Names whose modules are slow to import, or need IPython or a GPU library.
_ON_DEMAND = {
    "load_ipython_extension": "magics",
    "Function": "runtime",
    "ModelBuilder": "builder",
    "compare": "viz",
    "load_log": "logs",
    "to_device": "backends.device_array",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_DEMAND:
        raise AttributeError(f"module 'mlirlab' has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_ON_DEMAND[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, *_ON_DEMAND]
