"""From StableHLO to linalg on tensors. jaxlib converts most ops; our passes go first, and take those that it cannot."""

import dataclasses

from ...protocol.canonicalize import CANONICALIZE
from ...protocol.options import Options
from ...protocol.snapshot import Snapshot
from ...protocol.steps import Step
from ..tools import JAXLIB
from . import affine, lowering, tensors

PRESENT = JAXLIB.dialects


def _ours(text: str, *ops: str) -> Step:
    """A pass for these ops of StableHLO, or else for any."""
    return Step(text, "stablehlo", tuple(f"stablehlo.{op}" for op in ops) or PRESENT, quiet=True)


def _jaxlib(name: str, *when: str) -> Step:
    return Step(name, "stablehlo", when, needs=PRESENT, quiet=True, tool=JAXLIB.name)


_UNFINISHED = (*PRESENT, "sdy.", "!signed-or-unsigned", "builtin.unrealized_conversion_cast")
_FINISH = Step("stablehlo-finish-conversion", "prepare", _UNFINISHED, quiet=True)
_SORTS, _TOP_K = ("stablehlo.sort", "chlo.top_k"), ("chlo.top_k",)
_TAKE_SHAPES = tuple(f"stablehlo.dynamic_{name}" for name in ("conv", "gather", "pad", "reshape"))
"""jaxlib converts these ops only once their constant operands have become attributes."""


def conversion(target: str | None = "cpu") -> list[Step]:
    """The steps after which only upstream's dialects are left.

    For a GPU, each parallel form goes ahead of the step that would leave its op to the host.
    """

    on_gpu = target != "cpu"

    def for_gpus(*steps: Step) -> tuple[Step, ...]:
        return steps if on_gpu else ()

    parallel, device, cpu = ("{parallel=true}", "{device=true}", "") if on_gpu else ("", "", "{cpu=true}")
    folding = Step(
        "stablehlo-fold-transposes", "stablehlo", ("stablehlo.transpose",), needs=("stablehlo.dot_general",), quiet=True
    )
    merges = Step("stablehlo-sorts-to-merges", "stablehlo", _SORTS, quiet=True)
    networks = Step("stablehlo-sorts-to-networks", "stablehlo", _SORTS, quiet=True)
    return [
        _ours("stablehlo-inline"),
        _jaxlib("stablehlo-canonicalize-dynamism", *_TAKE_SHAPES),
        Step("stablehlo-cast-unsigned-weights", "stablehlo", ("!resource",), needs=PRESENT, quiet=True),
        _ours(f"stablehlo-expand-custom-calls{parallel}", "custom_call"),
        *for_gpus(Step("stablehlo-top-k-to-reductions", "stablehlo", _TOP_K, quiet=True)),
        merges if on_gpu else networks,
        Step("stablehlo-top-k-to-loops", "stablehlo", _TOP_K, quiet=True),
        _jaxlib("chlo-legalize-to-stablehlo", "chlo."),
        _jaxlib("stablehlo-complex-math-expander", "!complex"),
        _ours(f"stablehlo-expand-fft{parallel}", "fft"),
        *for_gpus(_ours("stablehlo-scans-to-blocks", "reduce_window")),
        _ours("stablehlo-scans-to-loops", "reduce_window"),
        *(() if on_gpu else [_ours("stablehlo-scatters-to-slices", "scatter"), folding]),
        _ours(f"stablehlo-split-argmax{cpu}", "reduce"),
        _ours("stablehlo-legalize-ops" + ("{halves=true}" if target in ("cuda", "sim") else "")),
        Step(f"stablehlo-split-complex-sums{cpu}", "stablehlo", ("!complex",), needs=PRESENT, quiet=True),
        _ours("stablehlo-expand-dilations", "convolution"),
        _ours("stablehlo-expand-pooling-gradients", "select_and_scatter"),
        *for_gpus(merges),
        _ours("stablehlo-sorts-to-loops", "sort"),
        _ours(f"stablehlo-scatters-to-loops{parallel}", "scatter", "select_and_scatter"),
        _ours(f"stablehlo-solvers-to-loops{parallel}", "cholesky", "triangular_solve"),
        _ours(f"stablehlo-control-flow-to-scf{device}", "while", "if", "case"),
        *for_gpus(_ours("stablehlo-slices-to-gathers", "dynamic_slice", "dynamic_update_slice")),
        Step("stablehlo-legalize-to-linalg", "prepare", PRESENT, tool=JAXLIB.name),
        _FINISH,
    ]


def _guards() -> list[Step]:
    """The conversion folds, also the ops of other dialects that stand beside StableHLO's."""
    views = [*tensors.reshapes("stablehlo"), tensors.casts("stablehlo")]
    guards = [*lowering.FOLD_GUARDS, *tensors.fold_guards(), *views, affine.LOWER_REMAINDERS]
    return [dataclasses.replace(step, phase="stablehlo") for step in guards]


def steps(options: Options, start: Snapshot) -> tuple[Step, ...]:
    if not start.has(*PRESENT):
        # A module that carries on from just after jaxlib's conversion still has its casts of unsigned tensors.
        has_casts = start.has("builtin.unrealized_conversion_cast") and start.has("!tensor")
        return (_FINISH,) if has_casts and not start.has("memref.", "bufferization.", "tosa.", "quant.") else ()
    on_gpu = options.target != "cpu"
    contraction = Step("stablehlo-allow-contraction", "prepare", ("arith.mulf",), quiet=True)
    return (
        *_guards(),
        *conversion(options.target),
        Step("stablehlo-unwrap-scalars" + ("{device=true}" if on_gpu else ""), "prepare", quiet=True),
        # Arithmetic that the user wrote in `arith` is rounded as written.
        *(() if start.has("arith.mulf") else (contraction,)),
        Step("avoid-unsound-folds", "prepare", ("complex.",), quiet=True),
        Step(CANONICALIZE, "prepare", quiet=True),
        Step("cse", "prepare", quiet=True),
    )
