"""The target `sim`."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..compiler.steps import Step
    from ..options import Options


def steps(options: Options) -> list[Step]:
    return []


def missing() -> str | None:
    return "this version of mlirlab does not have it"
