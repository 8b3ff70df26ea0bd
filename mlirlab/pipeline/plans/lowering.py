"""The textbook lowering of upstream's dialects.

A step comes after every step that can produce its ops, so some appear twice.
"""

import dataclasses
import functools
from collections.abc import Iterable

from ...protocol import c_library, marks
from ...protocol.canonicalize import CANONICALIZE
from ...protocol.options import Options
from ...protocol.steps import Step

_CONTRACTIONS = {None: "outerproduct", "matmul": "llvmintr"}

_COMPOSITES = ("linalg.softmax", "linalg.pack", "linalg.unpack", "linalg.winograd_")
_VIEWS = ("memref.subview", "memref.expand_shape", "memref.collapse_shape", "memref.extract_strided_metadata")
_VECTOR_REDUCTIONS = ("vector.reduction", "vector.multi_reduction", "vector.contract")
_AWKWARD_SCALAR_OPS = (
    *("arith.truncf", "arith.addui_extended", "arith.scaling_", "math.ipowi", "math.fpowi"),
    *("scf.index_switch", "cf.switch", "vector.print", "!f16"),
)
_UNSOUNDLY_FOLDED = ("index.cmp", "index.ceildivs", "index.floordivs", "complex.", "math.ipowi", "affine.apply")
_WITH_SPACES = ("gpu.launch", "gpu.module", "gpu.alloc", "llvm.", "ptr.")
_LIBRARY_NAMES = tuple(f"@{name}" for name in sorted(c_library.NAMES))


@functools.cache
def _step(text: str, *when: str, unless: tuple[str, ...] = (), quiet: bool = False) -> Step:
    return Step(text, when=when, unless=unless, quiet=quiet)


def _phase(name: str, *steps: Step) -> list[Step]:
    return [_in_phase(step, name) for step in steps]


@functools.cache
def _in_phase(step: Step, name: str) -> Step:
    return dataclasses.replace(step, phase=name)


_AWKWARD_VECTORS = (
    *("!nd-vector", "!signed-or-unsigned", "vector.contract", "vector.yield", "vector.bitcast"),
    *("vector.gather", "vector.scatter", "vector.transfer_"),
)
_LEGALIZE_VECTORS = Step("legalize-vector-ops", when=_AWKWARD_VECTORS, needs=("!vector",), quiet=True)
_LOWER_MULTI_REDUCTIONS = _step("lower-vector-multi-reduction", "vector.multi_reduction")
_EMULATE_BF16 = _step("emulate-small-floats{bf16=true}", "!bf16", quiet=True)
_LOWER_MASKS = _step("lower-vector-mask", "vector.yield", quiet=True)
FOLD_GUARDS = (
    _step("avoid-unsound-folds", *_UNSOUNDLY_FOLDED, quiet=True),
    _step("simplify-vector-reductions", *_VECTOR_REDUCTIONS, quiet=True),
    _step("lower-quant-casts", "quant.qcast", "quant.dcast"),
)
"""These come ahead of any pass that folds."""
FIX_VECTOR_SCALE = Step(
    "fix-vector-scale", "prepare", when=("!scalable", "vector.vscale", "llvm.intr.vscale"), unless=("arm_",)
)
"""A call runs this ahead of its checks. A module's own stages keep their scalable vectors for as long as they can."""
FUNCTION_ONLY = (_LEGALIZE_VECTORS, _LOWER_MULTI_REDUCTIONS, _LOWER_MASKS)
"""The lowerings of vectors that upstream applies only inside a `func.func`, after the step that prepares for them."""


def whole_module() -> list[Step]:
    """The steps that must see every function, and so come before any function is dropped."""
    return _phase(
        "prepare",
        _step("transform-interpreter", "@__transform_main", unless=(marks.SCHEDULE_APPLIED,)),
        _step("apply-pdl-patterns", "pdl.pattern", quiet=True),
        _step("erase-dialect-definitions", "irdl.dialect"),
        _step("erase-transform-schedule", "transform.", "pdl."),
        _step("convert-ml-program-to-func", "ml_program.", quiet=True),
        _step("flatten-modules", quiet=True),
    )


def front(first: Iterable[Step] = ()) -> list[Step]:
    """Lower the highest dialects to those that the checks and the optimiser understand, beginning with `first`."""
    start = [*whole_module(), *first]
    return start + _phase(
        "prepare",
        _step("refuse-empty-integers", "!i0", quiet=True),
        _step("inline-awkward-resources", "!resource", quiet=True),
        *FOLD_GUARDS,
        _step("serialize-openmp", "omp."),
        _step("lower-affine", "affine.dma_"),
        _step("lower-dma", "memref.dma_"),
        # A GPU has several spaces, and pointers have theirs in their types.
        _step("erase-memory-spaces", "!memory-space", unless=_WITH_SPACES),
        _step("erase-memory-spaces", "bufferization.alloc_tensor", unless=_WITH_SPACES, quiet=True),
        *_tosa(),
        _step("strip-func-quant-types", "quant.", quiet=True),
        _step("shape-to-shape-lowering", "shape.num_elements"),
        _step("convert-shape-to-std", "shape."),
        _step("convert-shape-constraints", "shape.cstr_"),
        _step(CANONICALIZE, "quant.", "shape.", "tosa."),
        _step("convert-shape-to-std", "shape.", quiet=True),
        _step("erase-unreachable-blocks", quiet=True),
        _step("lower-tensor-gather-scatter", "tensor.gather", "tensor.scatter"),
        _step("normalize-mapped-allocations", "affine.store", quiet=True),
        _step("legalize-memref-ops", "memref.", "bufferization.", "vector.load", "affine.", quiet=True),
        _step("store-assigned-results", "affine.parallel", quiet=True),
        _step("convert-dynamic-globals", "ml_program.global", quiet=True),
        Step("convert-function-values", when=("func.constant", "func.call_indirect"), needs=("!tensor",), quiet=True),
    )


def expand() -> list[Step]:
    """Expand the ops that stand for many accesses. This follows the checks, which then need only test their shapes."""
    return _phase("expand", _step("decompose-linalg-composites", *_COMPOSITES), *_sparse())


def _tosa() -> Iterable[Step]:
    """As `tosa-to-linalg-pipeline`, without its test for conformance to a profile, and with the ops that it leaves."""
    return (
        _step("tosa-infer-shapes", "tosa.", quiet=True),
        _step("lower-unsigned-tosa-ops", "tosa.cast", "tosa.clamp", "tosa.mul", quiet=True),
        _step("shield-tosa-ops", "tosa.", quiet=True),
        _step("tosa-optional-decompositions", "tosa.transpose_conv2d"),
        _step("tosa-to-mlprogram", "tosa.variable"),
        _step("convert-ml-program-to-func", "ml_program.", quiet=True),
        _step("unwrap-tosa-conditions", "tosa.cond_if", "tosa.while_loop", quiet=True),
        _step("tosa-to-scf", "tosa.cond_if", "tosa.while_loop", "tosa.scatter"),
        _step("tosa-to-linalg-named", "tosa.", quiet=True),
        _step("tosa-to-linalg", "tosa.", quiet=True),
        _step("tosa-to-tensor", "tosa.", quiet=True),
        _step("tosa-to-arith{include-apply-rescale}", "tosa.", quiet=True),
        _step("unshield-tosa-ops", marks.SHIELDED, quiet=True),
    )


def _sparse() -> Iterable[Step]:
    """The start of upstream's `sparsifier`, which bufferizes as it goes."""
    # Its passes fold and canonicalize, so what avoids upstream's faults in other modules has to come first here.
    guards = ("lower-dynamic-reshapes", "avoid-unsound-view-folds", "lower-affine-remainders", "legalize-tensor-ops")
    passes = (
        *("convert-elementwise-to-linalg", "linalg-generalize-named-ops"),
        *("shield-dense-ops", "linalg-fuse-elementwise-ops", "read-outputs-as-inputs"),
        *("legalize-tensor-ops", "carry-tensors-in-place", "separate-tensors"),
        *("convert-tensor-globals", "guide-bufferization"),
        *("protect-tensor-arguments", "separate-loop-tensors", "sparsify-with-library"),
    )
    return (
        *(_step(text, "sparse_tensor.", quiet=True) for text in guards),
        Step("lower-affine", when=("affine.apply",), needs=("sparse_tensor.",)),
        *(_step(text, "sparse_tensor.", quiet=True) for text in passes),
        _step("separate-tensors-from-buffers", "bufferization.to_", quiet=True),
        _step("sparsification-and-bufferization{sparse-emit-strategy=sparse-iterator}", "sparse_tensor.extract_iter"),
        _step("sparsification-and-bufferization", "sparse_tensor."),
        # That pass drops the frees of sparse tensors. Without its own, `free-temporaries` can follow growing storage.
        _step("expand-realloc{emit-deallocs=false}", "sparse_tensor.", quiet=True),
        _step("zero-extend-sparse-indices", "sparse_tensor.", quiet=True),
        _step("sparse-storage-specifier-to-llvm", "sparse_tensor."),
    )


def to_loops(options: Options) -> list[Step]:
    """From structured ops to loops."""
    vectors = []
    if options.target == "cpu":
        # This gives vector code a phase of its own, unless the `llvm` phase has begun.
        vectors = _phase("vector", _step("legalize-vector-ops", "!vector", unless=("llvm.",)))
    return vectors + _phase(
        "llvm",
        _step("convert-bufferization-to-memref", "bufferization.clone", "bufferization.dealloc"),
        _step("convert-linalg-to-loops", "linalg."),
        _step("expand-realloc", "memref.realloc"),
        _step("lower-affine-ceildiv", "affine.apply", "affine.min", "affine.max", quiet=True),
        _step("lower-affine", "affine.vector_"),
        _LEGALIZE_VECTORS,
        _step("lower-vector-scan", "vector.scan"),
        _LOWER_MULTI_REDUCTIONS,
        _LOWER_MASKS,
        _step("convert-vector-to-scf{full-unroll}", "vector.transfer_", "vector.print", quiet=True),
        _step("memref-expand", "memref.reshape", quiet=True),
        # The next pass composes the maps of a view's offsets, and makes symbols of what may be a loop's counter.
        Step("lower-affine", when=("affine.for", "affine.parallel", "affine.apply"), needs=_VIEWS),
        _step("expand-strided-metadata", *_VIEWS),
        _step("affine-expand-index-ops", "affine.delinearize_index", "affine.linearize_index"),
        _step("lower-affine", "affine."),
    )


def prepare_for_llvm() -> list[Step]:
    """Rewrite what the conversions to the LLVM dialect cannot take. Host code and CUDA kernels both need this."""
    return _phase(
        "llvm",
        _step("rename-library-functions", *_LIBRARY_NAMES, quiet=True),
        _step("allow-negative-strides", marks.NEGATIVE_STRIDES, quiet=True),
        _step("widen-sub-byte-elements", "!sub-byte-memref", quiet=True),
        _step("scope-stack-buffers", "memref.alloca", "!unranked-memref", quiet=True),
        _step("legalize-scalar-ops", *_AWKWARD_SCALAR_OPS, quiet=True),
        _step("expand-complex-bitcast", "complex.bitcast"),
        _step("expand-complex-functions", "complex.sin", "complex.cos", "complex.log1p", "complex.pow"),
        _step("convert-complex-to-standard", "complex.", quiet=True),
        _step("arith-expand", "arith.ceildiv", "arith.floordiv", "arith.scaling_"),
        _step("emulate-small-floats", "!small-float", quiet=True),
        _step("expand-clampf", "math.clampf"),
        _step("expand-wide-extremes", "!wide-float", quiet=True),
        _step("expand-float-tests", "math.isinf", "math.isnormal"),
    )


def vector_options(options: Options) -> str:
    """The options of `convert-vector-to-llvm`."""
    contraction = _CONTRACTIONS.get(options.contraction, options.contraction)
    return f"vector-contract-lowering={contraction} force-32bit-vector-indices=false"


def to_llvm(options: Options) -> list[Step]:
    """From loops to the LLVM dialect."""
    vectors = vector_options(options)
    return _phase(
        "llvm",
        _step("expand-atomics", "memref.atomic_rmw", "memref.generic_atomic_rmw", quiet=True),
        *prepare_for_llvm(),
        _EMULATE_BF16,
        _step("convert-math-to-funcs", "math.ipowi", "math.fpowi"),
        _step("convert-math-to-calls", *c_library.LIBM_ONLY, "math.powf"),
        _step("async-func-to-async-runtime", "async.func", "async.call"),
        _step("async-to-async-runtime", "async.", quiet=True),
        _step("async-runtime-ref-counting", "async.", unless=("async.runtime.add_ref", "async.runtime.drop_ref")),
        _step("erase-unreachable-blocks", "async.coro.", quiet=True),
        _step("convert-async-to-llvm", "async."),
        _step("convert-scf-to-cf", "scf."),
        _step("erase-unreachable-blocks", "ub.unreachable", quiet=True),
        # The next conversions declare these as LLVM functions, and would clash with the program's own declarations.
        _step("convert-func-to-llvm", *(f"@{name}" for name in c_library.DECLARED), quiet=True),
        _step(f"convert-vector-to-llvm{{{vectors} enable-x86vector enable-amx}}", "x86vector.", "amx."),
        _step(f"convert-vector-to-llvm{{{vectors}}}", "vector."),
        _step("expand-matrix-intrinsics", "llvm.intr.matrix."),
        _EMULATE_BF16,
        _step("convert-math-to-llvm", "math."),
        _step("convert-complex-to-llvm", "complex."),
        _step("convert-index-to-llvm", "index."),
        _step("convert-generic-pointers", "ptr.", quiet=True),
        _step("finalize-memref-to-llvm", "memref."),
        _step("convert-arith-to-llvm", "arith."),
        _step("convert-func-to-llvm", "func."),
        _step("convert-cf-to-llvm", "cf."),
        _step("convert-ub-to-llvm", "ub."),
        _step("convert-to-llvm", "x86vector.", "amx.", "vector.", quiet=True),
        FIX_VECTOR_SCALE,
        Step("freeze-narrowed-vectors", when=("llvm.trunc",), needs=("!vector",), quiet=True),
        Step("move-bf16-as-integers", when=("!bf16",), needs=("!vector",), quiet=True),
        _step("reconcile-unrealized-casts"),
    )
