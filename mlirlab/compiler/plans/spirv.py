"""From kernels to SPIR-V."""

from ...options import Options
from ..steps import Step
from . import gpu, lowering

_KERNELS = ("gpu.module",)
_OF_BLOCKS = ("gpu.all_reduce", "gpu.shuffle", "gpu.rotate", "gpu.subgroup_broadcast", "gpu.subgroup_reduce")
_UNSTRUCTURED = (
    *("cf.br", "cf.cond_br", "cf.switch", "memref.alloca_scope"),
    *("scf.execute_region", "scf.parallel", "scf.forall", "scf.index_switch"),
)


def steps(options: Options) -> list[Step]:
    structure = Step("structure-control-flow", when=_UNSTRUCTURED, quiet=True)
    tidy = [Step(name, anchor=_KERNELS, quiet=True) for name in ("canonicalize", "cse")]
    return gpu.in_phase(
        "spirv",
        [
            *lowering.to_loops(options),
            Step("expand-clampf", when=("math.clampf",)),
            Step("convert-complex-to-standard", when=("complex.",), anchor=_KERNELS, quiet=True),
            Step("inline-kernel-calls", when=("gpu.func", "llvm.func", "spirv.func"), quiet=True),
            structure,
            Step("expand-collectives", when=_OF_BLOCKS),
            structure,
            Step("scalarize-vectors", when=("!vector", "complex."), quiet=True),
            Step("report-to-host", when=("cf.assert", "gpu.printf"), quiet=True),
            Step("convert-ids-to-builtins", quiet=True),
            Step("flatten-memrefs", quiet=True),
            *tidy,
            Step("detect-cut-loops", when=("scf.for", "scf.while"), quiet=True),
            Step("narrow-indices", quiet=True),
            Step("arith-expand", when=("arith.ceildiv", "arith.floordiv"), anchor=_KERNELS, quiet=True),
            Step("expand-math-for-spirv", quiet=True),
            Step("widen-narrow-integers", quiet=True),
            Step("cse", anchor=_KERNELS, quiet=True),
            Step("convert-kernels-to-spirv", quiet=True),
        ],
    )
