"""Any GPU that wgpu reaches, or Mesa's software driver: kernels become SPIR-V."""

from __future__ import annotations

import functools
import importlib.util
import threading
from typing import TYPE_CHECKING

from ...errors import RunError

if TYPE_CHECKING:
    from ...compiler.steps import Step
    from ...options import Options
    from .gpu import Gpu

_lock = threading.Lock()


def steps(options: Options) -> list[Step]:
    from ...compiler.plans import spirv

    return spirv.steps(options)


@functools.cache
def missing() -> str | None:
    if importlib.util.find_spec("wgpu") is None:
        return "wgpu is not installed (pip install 'mlirlab[vulkan]')"
    try:
        device()
    except RunError as error:
        return error.message
    return None


def is_real() -> bool:
    return not device().adapter.is_software


def device() -> Gpu:
    with _lock:
        return _open()


@functools.cache
def _open() -> Gpu:
    from .gpu import Gpu

    return Gpu()
