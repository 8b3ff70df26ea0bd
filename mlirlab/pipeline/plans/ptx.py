"""From kernels to PTX."""

import dataclasses

from ...protocol.canonicalize import CANONICALIZE
from ...protocol.options import Options
from ...protocol.steps import Step
from . import lowering

_KERNELS = ("gpu.module",)
_ON_WARPS = ("gpu.subgroup_", "gpu.num_subgroups", "gpu.shuffle", "gpu.rotate", "gpu.all_reduce")
_LEFT_BY_VECTORS = ("arith.", "memref.", "ub.")
"""The ops that `convert-vector-to-llvm` creates and does not lower."""


def steps(options: Options) -> list[Step]:
    vectors_to_llvm = f"convert-vector-to-llvm{{{lowering.vector_options(options)}}}"
    return _on_kernels(
        [
            Step("legalize-kernels", quiet=True),
            Step("clear-workgroup-globals", when=("memref.get_global",), quiet=True),
            Step("expand-warp-ops", when=_ON_WARPS, quiet=True),
            *lowering.to_loops(options),
            *lowering.prepare_for_llvm(),
            Step("expand-atomics", when=("memref.atomic_rmw", "memref.generic_atomic_rmw"), quiet=True),
            Step("convert-nvgpu-to-nvvm", when=("nvgpu.",), anchor=_KERNELS),
            Step("record-kernel-failures", when=("cf.assert",), quiet=True),
            Step("convert-scf-to-cf", when=("scf.",), anchor=_KERNELS, quiet=True),
            Step("convert-gpu-to-nvvm", anchor=_KERNELS, quiet=True),
            Step(vectors_to_llvm, when=("vector.",), anchor=_KERNELS, quiet=True),
            Step("convert-gpu-to-nvvm", when=_LEFT_BY_VECTORS, anchor=_KERNELS, quiet=True),
            Step("convert-math-to-llvm", when=("math.",), anchor=_KERNELS, quiet=True),
            Step("convert-nvvm-to-llvm", when=("nvvm.",), anchor=_KERNELS, quiet=True),
            Step(CANONICALIZE, anchor=_KERNELS, quiet=True),
            Step("reconcile-unrealized-casts", anchor=_KERNELS, quiet=True),
            Step(f"emit-ptx{{chip={options.chip} level={options.opt}}}"),
        ],
    )


def _on_kernels(steps: list[Step]) -> list[Step]:
    """Run these steps only if there are kernels. Those that the host also needs come again later in the plan."""
    return [dataclasses.replace(step, phase="ptx", needs=_KERNELS) for step in steps]
