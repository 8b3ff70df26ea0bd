"""The ways in which reductions and atomic operations combine two values."""

from mlir import ir

from ...ir.elements import scalar

# Any other kind is the name of an op of `arith`.
_RENAMED = {
    "and": "andi",
    "or": "ori",
    "xor": "xori",
    "maxs": "maxsi",
    "maxu": "maxui",
    "mins": "minsi",
    "minu": "minui",
}


def combine(kind: str, left: ir.Value, right: ir.Value) -> ir.Value:
    if kind == "assign":
        return right
    if kind in ("add", "mul"):
        kind += "f" if isinstance(scalar(left.type), ir.FloatType) else "i"
    return ir.Operation.create(f"arith.{_RENAMED.get(kind, kind)}", [left.type], [left, right]).result
