"""The textbook lowering of upstream's dialects.

A step comes after every step that can produce its ops, so some appear twice.
"""

from ...options import Options
from ..steps import Step

_VECTOR_LOWERINGS = {"matmul": "llvmintr"}
_BOUNDARIES = "bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map"
_ARITH_COMPOSITES = ("arith.ceildiv", "arith.floordiv", "arith.scaling_")
_LIBM_ONLY = ("math.acosh", "math.asinh", "math.atanh", "math.cbrt", "math.erf")
_VIEWS = ("memref.subview", "memref.expand_shape", "memref.collapse_shape", "memref.extract_strided_metadata")


def _step(phase: str, text: str, *when: str, unless: tuple[str, ...] = (), quiet: bool = False) -> Step:
    return Step(text, phase, when=when, unless=unless, quiet=quiet)


def whole_module() -> list[Step]:
    """What must see every function: these steps come before any function is dropped."""
    return [
        _step("prepare", "transform-interpreter", "#__transform_main", unless=("#schedule-applied",)),
        _step("prepare", "erase-transform-schedule", "transform.", "pdl."),
    ]


def front() -> list[Step]:
    """Down to the dialects that checks and optimisations understand."""
    return [
        *whole_module(),
        _step("prepare", "tosa-to-scf", "tosa.cond_if", "tosa.while_loop", "tosa.scatter"),
        _step("prepare", "tosa-to-linalg-named", "tosa."),
        _step("prepare", "tosa-to-linalg", "tosa."),
        _step("prepare", "tosa-to-arith{include-apply-rescale}", "tosa."),
        _step("prepare", "tosa-to-tensor", "tosa."),
        _step("prepare", "linalg-generalize-named-ops", "sparse_tensor."),
        _step("prepare", "linalg-fuse-elementwise-ops", "sparse_tensor."),
        _step("prepare", "protect-tensor-arguments", "sparse_tensor.", quiet=True),
        _step("prepare", "sparsification-and-bufferization", "sparse_tensor."),
        _step("prepare", "sparse-storage-specifier-to-llvm", "sparse_tensor."),
    ]


def bufferize() -> list[Step]:
    """From tensors to buffers."""
    return [
        _step("linalg", "convert-elementwise-to-linalg", quiet=True),
        _step("linalg", "protect-tensor-arguments", quiet=True),
        _step("linalg", f"one-shot-bufferize{{{_BOUNDARIES} allow-return-allocs-from-loops}}", quiet=True),
        _step("linalg", "canonicalize", "linalg.", quiet=True),
    ]


def deallocate() -> list[Step]:
    """Free the buffers that lowering introduced."""
    return []


def to_loops(options: Options) -> list[Step]:
    """From structured ops to loops."""
    return [
        _step("llvm", "convert-bufferization-to-memref", "bufferization.clone", "bufferization.dealloc"),
        _step("llvm", "convert-linalg-to-loops", "linalg."),
        _step("llvm", "expand-realloc", "memref.realloc"),
        _step("llvm", "lower-affine", "affine.vector_"),
        _step("llvm", "lower-vector-multi-reduction", "vector.multi_reduction"),
        _step("llvm", "lower-vector-mask", "vector.mask", quiet=True),
        _step("llvm", "convert-vector-to-scf{full-unroll}", "vector.transfer_", "vector.print", quiet=True),
        _step("llvm", "memref-expand", "memref.reshape", "memref.atomic_rmw", quiet=True),
        _step("llvm", "expand-strided-metadata", *_VIEWS),
        _step("llvm", "affine-expand-index-ops", "affine.delinearize_index", "affine.linearize_index"),
        _step("llvm", "lower-affine", "affine."),
    ]


def to_llvm(options: Options) -> list[Step]:
    """From loops to the LLVM dialect."""
    kind = _VECTOR_LOWERINGS.get(options.contraction or "", options.contraction)
    vectors = f"convert-vector-to-llvm{{vector-contract-lowering={kind}}}" if kind else "convert-vector-to-llvm"
    return [
        _step("llvm", "widen-sub-byte-elements", "memref.", "vector.", quiet=True),
        _step("llvm", "async-func-to-async-runtime", "async.func"),
        _step("llvm", "async-to-async-runtime", "async."),
        _step("llvm", "async-runtime-ref-counting", "async."),
        _step("llvm", "convert-complex-to-standard", "complex."),
        _step("llvm", "arith-expand", *_ARITH_COMPOSITES),
        _step("llvm", "convert-math-to-funcs", "math.ipowi"),
        _step("llvm", "convert-async-to-llvm", "async."),
        _step("llvm", "convert-scf-to-cf", "scf."),
        _step("llvm", "convert-math-to-llvm", "math."),
        _step("llvm", "convert-math-to-libm", *_LIBM_ONLY),
        _step("llvm", vectors, "vector."),
        _step("llvm", "convert-complex-to-llvm", "complex."),
        _step("llvm", "convert-index-to-llvm", "index."),
        _step("llvm", "finalize-memref-to-llvm", "memref."),
        _step("llvm", "convert-arith-to-llvm", "arith."),
        _step("llvm", "convert-func-to-llvm", "func."),
        _step("llvm", "convert-cf-to-llvm", "cf."),
        _step("llvm", "convert-ub-to-llvm", "ub."),
        _step("llvm", "reconcile-unrealized-casts", "builtin.unrealized_conversion_cast"),
    ]
