"""From buffers to kernels that a back end has compiled, and host code that calls the runtime."""

import dataclasses
from collections.abc import Iterable

from ... import backends
from ...options import Options
from .. import requests
from ..snapshot import Snapshot
from ..steps import Step
from . import lowering, mapping, optimise

_HOST_OPS = ("gpu.launch_func", "gpu.alloc", "gpu.dealloc", "gpu.mem", "gpu.wait", "gpu.host_", "gpu.set_default")


def steps(options: Options, start: Snapshot) -> list[Step]:
    """`options.target` is that of a back end."""
    assert options.target
    own = backends.named(options.target).steps(options)
    # Once transfers are in place, host code must stay host code.
    mapped = [] if start.has(f"#{requests.MARK}") else [*optimise.fusion(options), *mapping.steps(options)]
    return [
        *mapped,
        Step("serialize-async-regions", "gpu", when=("async.execute",), quiet=True),
        *(dataclasses.replace(step, phase="gpu", needs=("gpu.terminator",)) for step in _on_functions(options)),
        Step("prepare-launches", "gpu", when=("gpu.terminator",), quiet=True),
        Step("gpu-kernel-outlining", "gpu", when=("gpu.terminator",)),
        Step("merge-gpu-modules", "gpu", when=("gpu.module", "gpu.binary"), unless=(f"#{requests.MARK}",), quiet=True),
        *(step for step in own if step.phase == "gpu"),
        Step("place-buffers", "gpu", when=("gpu.launch_func", "gpu.alloc"), quiet=True),
        Step("insert-transfers", "gpu", when=_HOST_OPS),
        Step("convert-gpu-to-calls", "host", when=_HOST_OPS),
        *(step for step in own if step.phase != "gpu"),
        Step("erase-kernels", "llvm", when=("gpu.module", "gpu.binary", "spirv.module")),
    ]


def _on_functions(options: Options) -> list[Step]:
    """The lowerings that upstream applies only inside a `func.func`, where a launch is until it is outlined."""
    wanted = ("vector.multi_reduction", "vector.yield")
    names = ("legalize-vector-ops", "lower-vector-multi-reduction", "lower-vector-mask")
    return [dataclasses.replace(step, when=wanted) for step in lowering.to_loops(options) if step.name in names]


def checks(options: Options) -> list[Step]:
    """These come before mapping, so only kernels that the user wrote get any."""
    step = Step("insert-runtime-checks{kernels=true}", "checks", unless=("#mlirlab.kernels_checked",))
    return [step] if options.checked else []


def in_phase(phase: str, shared: Iterable[Step]) -> list[Step]:
    """Steps of the host's lowering, for a back end to run early. Without kernels, they wait for their turn."""
    return [dataclasses.replace(step, phase=phase, needs=("gpu.module",)) for step in shared]
