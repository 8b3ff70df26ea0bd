"""Turns the passes that a user names into steps. Unknown names fail here, before anything runs."""

import re
from collections.abc import Callable, Iterator

from ..errors import CompileError, nearest
from ..options import Passes
from . import catalog, client
from .steps import Step, own_passes, split

_NESTED = re.compile(r"([\w.]+)\s*\((.*)\)", re.DOTALL)
_PASS = re.compile(r"([\w-]+)\s*(?:\{(.*)\}|=(.*))?", re.DOTALL)


def parse(passes: Passes) -> list[Step]:
    """Steps for `mlir-opt`'s pipeline syntax, a bare list, flags, or a list of those and Python passes."""
    steps: list[Step] = []
    for item in [passes] if isinstance(passes, str) or callable(passes) else passes:
        steps += _parse_text(item, ()) if isinstance(item, str) else [_python_step(item)]
    return steps


def _python_step(function: Callable[..., object]) -> Step:
    import cloudpickle

    return Step(getattr(function, "__name__", type(function).__name__), function=cloudpickle.dumps(function))


def _parse_text(text: str, anchor: tuple[str, ...], depth: int = 0) -> Iterator[Step]:
    for item in split(text, ", \t\n"):
        item = item.lstrip("-")
        if nested := _NESTED.fullmatch(item):
            outermost = nested[1] in ("builtin.module", "any") and depth == 0
            yield from _parse_text(nested[2], anchor if outermost else (*anchor, nested[1]), depth + 1)
        elif not (single := _PASS.fullmatch(item)):
            raise CompileError(f"Cannot read {item!r} as a pass. Write name, name{{option=value}} or op(passes).")
        elif single[1] == "pass-pipeline":
            yield from _parse_text(_unquoted(single[3] or ""), anchor, depth)
        else:
            yield from _steps(single[1], single[2] or _unquoted(single[3] or ""), anchor)


def _unquoted(text: str) -> str:
    return text[1:-1] if text[:1] in "\"'" and text[-1:] == text[:1] else text


def _steps(name: str, arguments: str, anchor: tuple[str, ...]) -> Iterator[Step]:
    """One step for a pass; for a named pipeline, one for each of its passes."""
    step = Step(f"{name}{{{arguments}}}" if arguments.strip() else name, anchor=anchor)
    if name in own_passes():
        _check_names(step)
        yield step
        return
    try:
        expansion: list[Step] = client.call("compiler.ir.upstream:expand", step, doing=f"pass '{name}'")
    except CompileError:
        _check_names(step)
        raise
    yield from expansion


def _check_names(step: Step) -> None:
    entry = catalog.own().get(step.name) or catalog.upstream().get(step.name)
    if entry is None:
        raise CompileError(f"Unknown pass {step.name!r}.{nearest(step.name, catalog.everything())}") from None
    for argument in split(step.arguments, " "):
        if (option := argument.partition("=")[0]) not in entry.options:
            hint = nearest(option, entry.options) or f" Its options are: {', '.join(entry.options) or 'none'}."
            raise CompileError(f"Pass {step.name!r} has no option {option!r}.{hint}") from None
