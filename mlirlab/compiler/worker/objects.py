"""From a build's last stages to object code, with a list of what it needs from outside."""

from mlir import ir

from ..ir import machine, marks, session, signatures, walk
from ..ir.diagnostics import note_at
from ..passes import checks
from ..signature import INITIAL, STORAGE, External, Global, Hazards, Image
from ..snapshot import Outcome, Snapshot


def image(outcome: Outcome, level: int, cpu: str) -> Image:
    """The object code for optimised LLVM IR."""
    assert outcome.listing
    target = machine.runnable_machine(cpu, level)
    module = machine.parse(outcome.listing.text, target)
    source = session.view(outcome.snapshot)
    symbols = walk.symbols(source)
    names = [each.name for each in (*module.functions, *module.global_variables) if each.is_declaration]
    needed = [name for name in names if not name.startswith(("llvm.", STORAGE))]
    call_lines = _first_calls(source) if any(not name.startswith(marks.RUNTIME) for name in needed) else {}
    externals = [_external(name, symbols.get(name), call_lines.get(name)) for name in needed]
    variables = [
        Global(
            name := each.name.removeprefix(STORAGE),
            target.target_data.get_abi_size(each.global_value_type),
            INITIAL + name in symbols,
            note_at(symbols[each.name], "").line,
        )
        for each in module.global_variables
        if each.name.startswith(STORAGE)
    ]
    return Image(target.emit_object(module), tuple(externals), tuple(variables))


def _first_calls(module: ir.Operation) -> dict[str, int | None]:
    calls = [op for op in walk.named(module, "llvm.call") if "callee" in op.attributes]
    return {op.attributes["callee"].value: note_at(op, "").line for op in reversed(calls)}


def _external(name: str, declaration: ir.Operation | None, line: int | None) -> External:
    if declaration is None or declaration.name != "llvm.func":
        return External(
            name, None if declaration is None else note_at(declaration, "").line, numeric=declaration is None
        )
    declared = signatures.function_type(declaration)
    takes_numbers = all(isinstance(each, ir.FloatType | ir.IntegerType) for each in declared.inputs)
    gives_float = any(isinstance(each, ir.FloatType) or "struct<(f" in str(each) for each in declared.results)
    allocates = any("ptr" in str(each) for each in declared.results) or name.startswith("_mlir_ciface_")
    return External(name, line, takes_numbers and gives_float, allocates)


def hazards(snapshot: Snapshot) -> Hazards:
    module = session.view(snapshot)
    declared = [name for name, op in signatures.functions(module).items() if not walk.has_body(op)]
    return Hazards(checks.unverifiable(module), frozenset(declared))
