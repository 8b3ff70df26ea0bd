"""The one pipeline runner: it has the worker apply a step, and remembers recent outcomes."""

import dataclasses
import sys

from ..cache import Cache
from ..source import Source
from . import client
from .snapshot import Outcome, Snapshot
from .steps import Step

_outcomes: Cache[Outcome] = Cache(400, 100 * 2**20, lambda outcome: outcome.size)
_texts: Cache[str] = Cache(200, 32 * 2**20, len)


def read(source: Source) -> Outcome:
    """Parse and verify. The listing of Toy source is its syntax tree."""
    reader = "toy.frontend:read" if source.language == "toy" else "compiler.ir.reader:read"
    return _outcomes.get(source, lambda: client.call(reader, source, doing="the parser"))


def run(step: Step, before: Outcome) -> Outcome | None:
    """The outcome of `step`, or None if it earns no stage."""
    snapshot = before.snapshot
    if (step.when and not snapshot.has(*step.when)) or snapshot.has(*step.unless):
        return None
    # A user's Python pass may depend on anything, so it always runs.
    key = (before, step.text, step.anchor)
    outcome = _apply(step, before) if step.function else _outcomes.get(key, lambda: _apply(step, before))
    sys.stdout.write(outcome.printed)
    if step.quiet and outcome.snapshot == snapshot and not (outcome.listing or outcome.notes):
        return None
    return outcome


def _apply(step: Step, before: Outcome) -> Outcome:
    bare = Outcome(before.snapshot, before.listing)
    outcome, printed = client.exchange("compiler.ir.apply:apply", step, bare, doing=f"pass '{step.name}'")
    snapshot = before.snapshot if outcome.snapshot == before.snapshot else outcome.snapshot
    result: Outcome = dataclasses.replace(outcome, snapshot=snapshot, printed=printed)
    return result


def text_of(snapshot: Snapshot) -> str:
    return _texts.get(snapshot.digest, lambda: client.call("compiler.ir.printer:text", snapshot, doing="the printer"))
