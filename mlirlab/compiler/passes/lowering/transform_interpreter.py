"""Apply the module's own transform schedule.

This is upstream's pass, which leaves the schedule in place. So that automatic lowering does not apply it a second
time, the module's location records that it has run: the text stays as `mlir-opt` prints it.
"""

from mlir import ir

from ...ir import upstream


def run(
    module: ir.Operation,
    *,
    entry_point: str = "__transform_main",
    debug_payload_root_tag: str = "",
    debug_bind_trailing_args: str = "",
    disable_expensive_checks: bool = False,
) -> None:
    options = {
        "entry-point": entry_point,
        "debug-payload-root-tag": debug_payload_root_tag,
        "debug-bind-trailing-args": debug_bind_trailing_args,
        "disable-expensive-checks": str(disable_expensive_checks).lower(),
    }
    chosen = " ".join(f"{name}={value}" for name, value in options.items() if value)
    upstream.run(module, f"transform-interpreter{{{chosen}}}")
    module.location = ir.Location.name("schedule-applied", module.location)
