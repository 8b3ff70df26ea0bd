"""From the LLVM dialect to assembly."""

from ...options import Options
from ..steps import Step


def steps(options: Options) -> list[Step]:
    machine = f"level={options.opt} cpu={options.cpu}" if options.cpu else f"level={options.opt}"
    return [
        Step("translate-to-llvm-ir", "llvm-ir"),
        Step(f"optimize-llvm-ir{{{machine}}}", "llvm-ir"),
        Step(f"emit-assembly{{{machine}}}", "asm"),
    ]
