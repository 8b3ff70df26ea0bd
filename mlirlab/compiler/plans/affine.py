"""Cleaning up affine loops, and raising them to linalg."""

from ...options import Options
from ..snapshot import Snapshot
from ..steps import Step


def steps(options: Options, start: Snapshot) -> list[Step]:
    return [Step("canonicalize", "affine", when=("affine.for",)), Step("cse", "affine", when=("affine.for",))]
