"""Tell bufferization that it may not write to the tensor arguments of public functions."""

from mlir import ir

from ...ir import walk
from ._values import is_tensor


def run(module: ir.Operation) -> None:
    for function in walk.named(module, "func.func"):
        types = function.attributes["function_type"].value.inputs
        if walk.has_body(function) and walk.is_public(function) and any(map(is_tensor, types)):
            given = function.attributes["arg_attrs"] if "arg_attrs" in function.attributes else [()] * len(types)
            function.attributes["arg_attrs"] = ir.ArrayAttr.get(list(map(_protected, types, given)))


def _protected(of: ir.Type, attributes: ir.DictAttr) -> ir.DictAttr:
    entries = {entry.name: entry.attr for entry in attributes}
    if is_tensor(of):
        entries["bufferization.writable"] = ir.BoolAttr.get(False)
    return ir.DictAttr.get(entries)
