"""Run LLVM's optimiser, with its vectorisers from level 2."""

from ...ir import machine
from ...snapshot import Listing


def run(listing: Listing, *, level: int = 2, cpu: str = "") -> Listing:
    target = machine.target_machine(cpu, level)
    module = machine.parse(listing.text, target)
    machine.optimize(module, target, level)
    return Listing("llvm-ir", str(module))
