"""A step names one pass. Pipelines are lists of steps, so they are plain data."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Step:
    text: str
    """The pass and its options, as `mlir-opt` spells them: `canonicalize{max-iterations=1}`."""
    phase: str = "passes"
    when: tuple[str, ...] = ()
    """Skip the step unless the IR has one of these: see `Snapshot.has`."""
    unless: tuple[str, ...] = ()
    """Skip the step if the IR has one of these."""
    quiet: bool = False
    """Leave the stage out if the pass changed nothing and had nothing to say."""
    anchor: tuple[str, ...] = ()
    """The ops to nest the pass under. An upstream pass that needs nesting gets it without this."""
    function: bytes | None = None
    """A pickled Python callable, to run on the module in place of a named pass."""
    needs: tuple[str, ...] = ()
    """Like `when`; with both, each must hold."""
    label: str = ""
    """What to call the stage, if not by the pass."""
    is_preview: bool = False
    """Stands for one op of a transform schedule. The schedule's own step runs them all, so this one never runs."""

    @property
    def name(self) -> str:
        return self.text.partition("{")[0]

    @property
    def arguments(self) -> str:
        """What stands between the braces."""
        return self.text.partition("{")[2].removesuffix("}").strip()

    @property
    def nested(self) -> str:
        """The pass under its anchors: `func.func(cse)`."""
        return "".join(f"{op}(" for op in self.anchor) + self.text + ")" * len(self.anchor)


@functools.cache
def own_passes() -> dict[str, str]:
    """Our passes, by name: the module `some_name.py` under a `passes` folder defines `some-name` as its `run`."""
    paths = sorted(_PACKAGE.glob("*/passes/**/[a-z]*.py"))
    return {p.stem.replace("_", "-"): ".".join(p.relative_to(_PACKAGE.parent).with_suffix("").parts) for p in paths}


def split(text: str, separators: str, opening: str = "({[", closing: str = "]})") -> list[str]:
    """The non-empty parts of `text` between separators that are outside brackets and quotes."""
    parts, start, depth, quote = [], 0, 0, ""
    for index, character in enumerate(text):
        if quote:
            quote = "" if character == quote else quote
        elif character in "\"'":
            quote = character
        elif character in opening + closing:
            depth += 1 if character in opening else -1
        elif character in separators and depth == 0:
            parts.append(text[start:index])
            start = index + 1
    return [part.strip() for part in [*parts, text[start:]] if part.strip()]
