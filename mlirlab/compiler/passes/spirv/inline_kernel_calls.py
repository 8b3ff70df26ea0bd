"""Make each kernel one plain function, with all that it calls inlined and its attributions allocated inside it."""

from mlir import ir
from mlir.dialects import func, memref, scf

from ...ir import build, walk
from ...ir.diagnostics import error_at
from ..lowering import _regions
from ._kernels import KERNEL, WORKGROUP_SPACE
from ._reports import DETAIL, EXIT


def run(module: ir.Operation) -> None:
    for container in walk.named(module, "gpu.module"):
        symbols = walk.symbols(container)
        for op in symbols.values():
            if op.name == "gpu.func" and "gpu.kernel" in op.attributes:
                _inline_calls(_as_function(op), symbols, ())
            elif op.name in ("llvm.func", "spirv.func"):
                raise error_at(op, f"Vulkan runs kernels that are 'gpu.func' ops, not '{op.name}'.")
        for name, op in symbols.items():
            if op.name in walk.FUNCTIONS and KERNEL not in op.attributes and name not in (DETAIL, EXIT):
                op.erase()


def _as_function(kernel: ir.Operation) -> ir.Operation:
    declared, entry = kernel.attributes["function_type"].value, walk.body(kernel)
    shared = kernel.attributes["workgroup_attributions"].value if "workgroup_attributions" in kernel.attributes else 0
    for position in reversed(range(len(declared.inputs), len(entry.arguments))):
        argument = entry.arguments[position]
        with ir.InsertionPoint.at_block_begin(entry), kernel.location:
            kind = argument.type
            if position < len(declared.inputs) + shared:
                space = ir.Attribute.parse(WORKGROUP_SPACE)
                buffer = memref.alloc(ir.MemRefType.get(kind.shape, kind.element_type, kind.layout, space), [], [])
                buffer = buffer if buffer.type == kind else memref.memory_space_cast(kind, buffer)
            else:
                buffer = memref.alloca(kind, [], [])
        argument.replace_all_uses_with(buffer)
        entry.erase_argument(position)
    for last in walk.named(kernel, "gpu.return"):
        with build.before(last):
            func.ReturnOp([])
        last.erase()
    with build.before(kernel):
        function = func.FuncOp(walk.symbol(kernel), declared).operation
    function.attributes[KERNEL] = ir.UnitAttr.get()
    for key in ("known_block_size", "known_grid_size"):
        if key in kernel.attributes:
            function.attributes[f"gpu.{key}"] = kernel.attributes[key]
    for block in list(kernel.regions[0].blocks):
        block.append_to(function.regions[0])
    return function


def _inline_calls(function: ir.Operation, symbols: dict[str, ir.Operation], callers: tuple[str, ...]) -> None:
    for op in walk.named(function, "func.call", "memref.copy"):
        if op.name == "memref.copy":
            with build.before(op):
                _copy(*op.operands, [])
            op.erase()
        elif (name := op.attributes["callee"].value) not in (DETAIL, EXIT):
            if name in callers:
                raise error_at(op, f"Vulkan kernels cannot be recursive, and @{name} is.")
            if not walk.has_body(symbols[name]):
                raise error_at(op, f"A Vulkan kernel cannot call @{name}, which is only declared.")
            copy = symbols[name].clone(ir.InsertionPoint(symbols[name])).operation
            _inline_calls(copy, symbols, (*callers, name))
            build.replace(op, *_regions.inline(copy.regions[0], op, list(op.operands)))
            copy.erase()


def _copy(source: ir.Value, target: ir.Value, indices: list[ir.Value]) -> None:
    if not isinstance(source.type, ir.MemRefType) or not isinstance(target.type, ir.MemRefType):
        raise error_at(ir.Location.current, "A Vulkan kernel cannot copy an unranked memref.")
    if len(indices) == source.type.rank:
        memref.store(memref.load(source, indices), target, indices)
        return
    loop = scf.ForOp(build.index(0), memref.dim(source, build.index(len(indices))), build.index(1))
    with ir.InsertionPoint(loop.body):
        _copy(source, target, [*indices, loop.induction_variable])
        scf.yield_([])
