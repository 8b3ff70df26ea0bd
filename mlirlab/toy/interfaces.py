"""What the kernel asks about a module of Toy IR."""

from mlir import ir

from ..compiler.ir import session, walk
from ..compiler.snapshot import Snapshot
from . import dialect
from .layouts import Interface, Layout


def is_generic(snapshot: Snapshot) -> bool:
    """Whether every function that could be called is waiting for the shapes of its arguments."""
    module = session.view(snapshot)
    toy = dialect.functions(module)
    others = [op for name, op in walk.symbols(module).items() if name not in toy and op.name in walk.FUNCTIONS]
    return bool(toy) and not any(map(dialect.is_entry, toy.values())) and not any(map(walk.is_public, others))


def generic_functions(snapshot: Snapshot) -> dict[str, Interface]:
    """The Toy functions that must be specialised before they can be called."""
    found = {}
    for name, function in dialect.functions(session.view(snapshot)).items():
        block = walk.body(function)
        end = block.operations[-1]
        results = tuple(layout(value.type, end.location) for value in end.operands)
        if not dialect.is_entry(function) or any(result.fields for result in results):
            found[name] = Interface(tuple(layout(each.type, each.location) for each in block.arguments), results)
    return found


def layout(kind: ir.Type, location: ir.Location, default_name: str = "") -> Layout:
    """The layout of a value, with the names that `Kind.named` put in its location."""
    name, inner = (location.name_str, location.child_loc) if location.is_a_name() else (default_name, location)
    fields = dialect.fields_of(kind) or []
    places = [part for part in inner.locations if part.is_a_name()] if inner.is_a_fused() else []
    if len(places) != len(fields):
        places = [ir.Location.unknown()] * len(fields)
    return Layout(name, tuple(layout(field, places[index], str(index)) for index, field in enumerate(fields)))
