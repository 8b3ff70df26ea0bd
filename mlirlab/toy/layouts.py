"""How a Toy value is made of tensors, with the names that the user gave. The kernel uses these too."""

from __future__ import annotations

from typing import NamedTuple


class Layout(NamedTuple):
    """A named value: a struct if it has fields, and otherwise a tensor. Toy IR has no names for fields."""

    name: str
    fields: tuple[Layout, ...] = ()


class Interface(NamedTuple):
    """What a Toy function takes and gives."""

    parameters: tuple[Layout, ...]
    result: Layout | None
