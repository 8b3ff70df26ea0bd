"""Expand the custom calls that JAX writes for `solve`, `inv`, `qr`, `eigh`, `svd`, `approx_max_k` and their kin.

LAPACK's Cholesky factorisation and substitution become StableHLO's own ops, and its other routines loops over vectors,
for real matrices. An approximate `top_k` becomes a sort. Any other call stays, and is refused later. With `parallel`,
for GPUs, the LU and QR factorisations take parallel steps, and the rest a thread for each of many small matrices.

Before:

    func.func @f(%a: tensor<3x3xf32>) -> tensor<3x3xf32> {
      %lu, %pivots, %info = stablehlo.custom_call @lapack_sgetrf_ffi(%a)
        : (tensor<3x3xf32>) -> (tensor<3x3xf32>, tensor<3xi32>, tensor<i32>)
      return %lu : tensor<3x3xf32>
    }

After:

    ...
    scf.for ...
    math.absf ...
    arith.divf ...
    vector.transfer_write ...
"""

import re
from collections.abc import Callable

from mlir import ir

from ...ir import build, names, walk
from . import _loops, _ops, _parallel_lu, _parallel_reflections, _reflections, _spectra, _vector_solvers
from ._loops import Values

_XLA_NAMES = {"Qr": "geqrf", "ProductOfElementaryHouseholderReflectors": "orgqr", "LuDecomposition": "lu"}
_OF_ANY_TYPE = ("potrf", "trsm", "getrf", "lu")
_TRANSPOSES = {"N": "NO_TRANSPOSE", "T": "TRANSPOSE", "C": "ADJOINT"}


def run(module: ir.Operation, *, parallel: bool = False) -> None:
    comparators = set()
    for op in _ops.named(module, "custom_call"):
        target = _ops.attribute(op, "call_target_name").value
        found = re.fullmatch(r"lapack_[sdcz](\w+)_ffi", target)
        routine = found[1] if found else _XLA_NAMES.get(target, "")
        if target == "ApproxTopK":
            comparators.add(name := op.attributes["called_computations"][0].value)
            with build.before(op):
                results = _first_in_order(op, walk.symbols(module)[name].regions[0])
            build.replace(op, *results)
        elif routine in _ROUTINES and _suits(op, routine):
            with build.before(op):
                is_empty = 0 in _matrices(op).type.shape
                results = [] if is_empty else _ROUTINES[routine](op, parallel)
                # The last result is a status, which is zero for success.
                results += [_ops.splat(each.type, 0) for each in list(op.results)[len(results) :]]
            build.replace(op, *results)
    for name in comparators - {name for _, name in names.references(module)}:
        walk.symbols(module)[name].erase()


def _first_in_order(op: ir.Operation, comparator: ir.Region) -> Values:
    """The operands are the arrays and then their initial values."""
    arrays, axis = list(op.operands)[: len(op.results)], op.attributes["mhlo.backend_config"]["reduction_dim"]
    sort = ir.Operation.create("stablehlo.sort", [each.type for each in arrays], arrays, {"dimension": axis}, regions=1)
    with ir.InsertionPoint(block := sort.regions[0].blocks.append(*comparator.blocks[0].arguments.types)):
        ir.Operation.create("stablehlo.return", [], _loops.apply(comparator, list(block.arguments)))
    return [_ops.corner(each, op.results[0].type.shape) for each in sort.results]


def _suits(op: ir.Operation, routine: str) -> bool:
    types = [each.type for each in (*op.operands, *op.results)]
    if not len(op.operands) or not all(isinstance(of, ir.RankedTensorType) and of.has_static_shape for of in types):
        return False
    of = _matrices(op).type
    return bool(of.rank >= 2 and (routine in _OF_ANY_TYPE or _is_real(op)))


def _is_real(op: ir.Operation) -> bool:
    return str(_matrices(op).type.element_type) in ("f32", "f64")


def _matrices(op: ir.Operation) -> ir.Value:
    return max(op.operands, key=lambda each: each.type.rank)


def _letter(op: ir.Operation, name: str) -> str:
    """One of LAPACK's options, such as `L` for the lower triangle."""
    return chr(op.attributes["mhlo.backend_config"][name].value)


def _cholesky(op: ir.Operation, _: bool) -> Values:
    return [_ops.create("cholesky", [op.operands[0]], lower=ir.BoolAttr.get(_letter(op, "uplo") == "L"))]


def _substitution(op: ir.Operation, _: bool) -> Values:
    options = {"left_side": ("side", "L"), "lower": ("uplo", "L"), "unit_diagonal": ("diag", "U")}
    flags = {flag: ir.BoolAttr.get(_letter(op, name) == letter) for flag, (name, letter) in options.items()}
    transpose = f"#stablehlo<transpose {_TRANSPOSES[_letter(op, 'trans_x')]}>"
    a, b, *factors = op.operands
    for factor in factors:  # Older versions of JAX pass one.
        b = _ops.create("multiply", [_ops.broadcast(factor, b.type.shape, []), b])
    return [_ops.create("triangular_solve", [a, b], transpose_a=transpose, **flags)]


def _lu(op: ir.Operation, parallel: bool) -> Values:
    if _is_real(op) and not parallel:
        return _vector_solvers.lu(op.operands[0])
    factors, pivots, _ = _parallel_lu.lu(op.operands[0])
    return [factors, _ops.create("add", [pivots, _ops.splat(pivots.type, 1)])]


def _tridiagonal(op: ir.Operation, parallel: bool) -> Values:
    *bands, rights = op.operands
    return [*bands, _vector_solvers.tridiagonal(bands, rights, parallel)]


def _eigenpairs(op: ir.Operation, parallel: bool) -> Values:
    """JAX asks for the vectors even where it drops them."""
    return _spectra.eigenpairs(op.operands[0], _letter(op, "uplo") == "L", _is_used(op.results[0]), parallel)


def _is_used(value: ir.Value) -> bool:
    passed_on = ("stablehlo.select", "stablehlo.transpose", "stablehlo.reshape")
    return any(op.name not in passed_on or _is_used(op.result) for op in walk.users(value))


def _singular_values(op: ir.Operation, parallel: bool) -> Values:
    """The first result is the operand's buffer, which LAPACK overwrites."""
    vector_types = [] if _letter(op, "mode") == "N" else [op.results[2].type, op.results[3].type]
    return [op.operands[0], *_spectra.singular_values(op.operands[0], vector_types, parallel)]


_ROUTINES: dict[str, Callable[[ir.Operation, bool], Values]] = {
    "potrf": _cholesky,
    "trsm": _substitution,
    "getrf": _lu,
    "lu": lambda op, _: _parallel_lu.lu(op.operands[0]),
    "gtsv": _tridiagonal,
    "geqrf": lambda op, parallel: (_parallel_reflections if parallel else _reflections).qr(op.operands[0]),
    "orgqr": lambda op, parallel: (_parallel_reflections if parallel else _reflections).orthogonal_factor(*op.operands),
    "syevd": _eigenpairs,
    "gesdd": _singular_values,
}
