"""Turns GPU kernels into ordinary functions that the simulator runs once for each thread."""

from ._assemble import assemble
from ._separate import kernels

__all__ = ["assemble", "kernels"]
