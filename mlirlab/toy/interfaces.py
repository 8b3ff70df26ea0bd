"""What the kernel asks about a module of Toy IR."""


from ..compiler.ir import session, walk
from ..compiler.snapshot import Snapshot
from . import dialect


def is_generic(snapshot: Snapshot) -> bool:
    """Whether every function that could be called is waiting for the shapes of its arguments."""
    module = session.view(snapshot)
    toy = dialect.functions(module)
    others = [op for name, op in walk.symbols(module).items() if name not in toy and op.name in walk.FUNCTIONS]
    return bool(toy) and not any(map(dialect.is_entry, toy.values())) and not any(map(walk.is_public, others))
