"""Tell bufferization that it may not write to the tensor arguments of public functions."""

from mlir import ir

from ...ir import walk

_WRITABLE = "bufferization.writable"


def run(module: ir.Operation) -> None:
    for function in walk.named(module, "func.func"):
        if walk.has_body(function) and walk.is_public(function):
            _protect(function)


def _protect(function: ir.Operation) -> None:
    types = function.attributes["function_type"].value.inputs
    tensors = [isinstance(each, ir.RankedTensorType | ir.UnrankedTensorType) for each in types]
    if not any(tensors):
        return
    given = function.attributes["arg_attrs"] if "arg_attrs" in function.attributes else [()] * len(types)
    marked = []
    for is_tensor, attributes in zip(tensors, given, strict=True):
        entries = {entry.name: entry.attr for entry in attributes}
        if is_tensor:
            entries[_WRITABLE] = ir.BoolAttr.get(False)
        marked.append(ir.DictAttr.get(entries))
    function.attributes["arg_attrs"] = ir.ArrayAttr.get(marked)
