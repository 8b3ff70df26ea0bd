"""The simulator: GPU kernels as native code on the CPU, with detectors for what a GPU hides."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...compiler.steps import Step
from ...once import once

if TYPE_CHECKING:
    from ...options import Options
    from ..device import Device


def steps(options: Options) -> list[Step]:
    return [Step("simulate-kernels", "sim", when=("gpu.module",))]


def missing() -> str | None:
    return None


def is_real() -> bool:
    return False


@once
def device() -> Device:
    from .simulator import Simulator

    return Simulator()
