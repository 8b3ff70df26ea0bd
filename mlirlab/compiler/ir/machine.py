"""LLVM, through llvmlite: the optimiser and code generator for a CPU."""

import functools

import llvmlite.binding as llvm

from ...errors import CompileError

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
llvm.initialize_native_asmparser()


@functools.cache
def target_machine(cpu: str, level: int) -> llvm.TargetMachine:
    """The machine for `cpu`; for an empty name, the host."""
    features = "" if cpu else llvm.get_host_cpu_features().flatten()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu or llvm.get_host_cpu_name(), features, level, "pic", "small")


def parse(text: str, machine: llvm.TargetMachine) -> llvm.ModuleRef:
    # A context of its own frees the module's types and constants with it.
    try:
        module = llvm.parse_assembly(text, llvm.create_context())
        module.verify()
    except RuntimeError as error:
        raise CompileError(f"LLVM rejects the translated module: {error}") from None
    module.triple = machine.triple
    module.data_layout = str(machine.target_data)
    return module


def optimize(module: llvm.ModuleRef, machine: llvm.TargetMachine, level: int) -> None:
    tuning = llvm.create_pipeline_tuning_options(speed_level=level)
    tuning.loop_vectorization = tuning.slp_vectorization = level >= 2
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)


def assemble(text: str) -> bytes:
    """Object code for LLVM IR of the runtime's own."""
    target = target_machine("", 1)
    code: bytes = target.emit_object(parse(text, target))
    return code
