"""The textbook lowering of upstream's dialects."""

from ...options import Options
from ..steps import Step


def front() -> list[Step]:
    """Down to the dialects that checks and optimisations understand."""
    return []


def bufferize() -> list[Step]:
    """From tensors to buffers."""
    boundaries = "bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map"
    return [
        Step("convert-elementwise-to-linalg", "linalg", quiet=True),
        Step(f"one-shot-bufferize{{{boundaries}}}", "linalg", quiet=True),
        Step("canonicalize", "linalg", when=("linalg.",)),
    ]


def deallocate() -> list[Step]:
    """Free the buffers that lowering introduced."""
    return []


def to_loops(options: Options) -> list[Step]:
    """From structured ops to loops."""
    return [
        Step("convert-linalg-to-loops", "llvm", when=("linalg.",)),
        Step("convert-vector-to-scf", "llvm", when=("vector.",)),
        Step("expand-strided-metadata", "llvm", when=("memref.",)),
        Step("lower-affine", "llvm", when=("affine.",)),
    ]


def to_llvm(options: Options) -> list[Step]:
    """From loops to the LLVM dialect."""
    return [
        Step("convert-scf-to-cf", "llvm", when=("scf.",)),
        Step("convert-vector-to-llvm", "llvm", when=("vector.",)),
        Step("convert-math-to-llvm", "llvm", when=("math.",)),
        Step("convert-arith-to-llvm", "llvm", when=("arith.",)),
        Step("finalize-memref-to-llvm", "llvm", when=("memref.",)),
        Step("convert-func-to-llvm", "llvm", when=("func.",)),
        Step("convert-cf-to-llvm", "llvm", when=("cf.",)),
        Step("convert-ub-to-llvm", "llvm", when=("ub.",)),
        Step("reconcile-unrealized-casts", "llvm"),
    ]
