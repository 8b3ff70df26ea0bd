"""The signatures that Python calls a module's functions by, however far the module has been lowered."""

import dataclasses

from ..compiler import reserved, runner
from ..compiler.signature import Signature
from ..stages import Stage


def _described(stage: Stage) -> dict[str, Signature]:
    found: dict[str, Signature] = runner.ask("compiler.ir.signatures:describe", stage.snapshot, stage.source.text)
    return {name.removesuffix(reserved.RENAMED): each for name, each in found.items()}


def signatures(stage: Stage) -> dict[str, Signature]:
    """An `llvm.func` keeps the signature that it last had as a `func.func`, and a tensor stays a tensor."""
    current = _described(stage)
    history = [each for each in stage.history() if each.snapshot != stage.snapshot]
    lowered = {name for name, each in current.items() if each.lowered}
    for earlier in history:
        if lowered and earlier.snapshot.has("func.func"):
            for name, each in _described(earlier).items():
                if name in lowered and not each.lowered:
                    current[name] = dataclasses.replace(each, lowered=True)
                    lowered.remove(name)
    written = _described(history[-1]) if history else {}
    return {
        name: _keeping_tensors(dataclasses.replace(each, name=name), written.get(name, each))
        for name, each in current.items()
    }


def _keeping_tensors(now: Signature, written: Signature) -> Signature:
    changes = {}
    for field in ("parameters", "results"):
        if len(getattr(now, field)) == len(getattr(written, field)):
            changes[field] = tuple(
                dataclasses.replace(new, kind="tensor") if (old.kind, new.kind) == ("tensor", "memref") else new
                for new, old in zip(getattr(now, field), getattr(written, field), strict=True)
            )
    return dataclasses.replace(now, **changes)  # type: ignore[arg-type]
