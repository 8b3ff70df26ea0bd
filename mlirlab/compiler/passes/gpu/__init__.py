"""The host side of every GPU target: outlining, placing buffers, and calls of the runtime."""

from ._requests import manifest

__all__ = ["manifest"]
