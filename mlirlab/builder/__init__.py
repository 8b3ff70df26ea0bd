"""Writes IR from Python. `model` collects functions, `tracing` runs them in the worker, and the rest build ops."""

from .model import ModelBuilder

__all__ = ["ModelBuilder"]
