"""Renaming symbols."""

from collections.abc import Container
from itertools import count

from mlir import ir

from ...ir import walk


def rename(op: ir.Operation, name: str) -> None:
    """Give a symbol another name, also where its module refers to it."""
    # Upstream's search does not enter the symbol table that it is given.
    for sibling in walk.children(op.block):
        ir.SymbolTable.replace_all_symbol_uses(walk.symbol(op), name, sibling)
    ir.SymbolTable.set_symbol_name(op, name)


def is_declaration(op: ir.Operation) -> bool:
    return op.name in walk.FUNCTIONS and not walk.has_body(op)


def merge(inner: ir.Operation, before: ir.Operation, taken: dict[str, ir.Operation]) -> list[tuple[str, ir.Operation]]:
    """Move the contents of the module `inner` in front of `before`, among the symbols in `taken`.

    A declaration joins a function of the same name and type. Other clashes get a suffix; their old names are returned.
    """
    own, renamed = walk.symbols(inner), []
    for name, op in own.items():
        other = taken.get(name)
        if other is not None and _same_signature(op, other) and (is_declaration(op) or is_declaration(other)):
            if is_declaration(op):
                op.erase()
                continue
            other.erase()
        elif other is not None:
            rename(op, _fresh(name, taken, own))
            renamed.append((name, op))
        taken[walk.symbol(op)] = op
    for op in walk.children(walk.body(inner)):
        op.move_before(before)
    return renamed


def _same_signature(first: ir.Operation, second: ir.Operation) -> bool:
    comparable = first.name == second.name and first.name in walk.FUNCTIONS
    return comparable and first.attributes["function_type"] == second.attributes["function_type"]


def _fresh(name: str, *taken: Container[str]) -> str:
    return next(f"{name}_{n}" for n in count(2) if not any(f"{name}_{n}" in names for names in taken))
