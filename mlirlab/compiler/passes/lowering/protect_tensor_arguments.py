"""Tell bufferization that it may not write to the tensor arguments of public functions."""

from mlir import ir

from ...ir import build, walk
from ._values import is_tensor, uses


def run(module: ir.Operation) -> None:
    for function in walk.named(module, "func.func"):
        types = function.attributes["function_type"].value.inputs
        if walk.has_body(function) and walk.is_public(function) and any(map(is_tensor, types)):
            given = function.attributes["arg_attrs"] if "arg_attrs" in function.attributes else [()] * len(types)
            function.attributes["arg_attrs"] = ir.ArrayAttr.get(list(map(_protected, types, given)))
            for argument in filter(lambda value: is_tensor(value.type), walk.body(function).arguments):
                _drop_materializations(argument)


def _drop_materializations(argument: ir.Value) -> None:
    """Such an op only says where its value should be stored, and bufferization would refuse this place."""
    for user, position in uses(argument):
        into_argument = user.name == "bufferization.materialize_in_destination" and position == 1
        if into_argument and user.operands[0].type == argument.type:
            build.replace(user, user.operands[0])


def _protected(of: ir.Type, attributes: ir.DictAttr) -> ir.DictAttr:
    entries = {entry.name: entry.attr for entry in attributes}
    if is_tensor(of):
        entries["bufferization.writable"] = ir.BoolAttr.get(False)
    return ir.DictAttr.get(entries)
