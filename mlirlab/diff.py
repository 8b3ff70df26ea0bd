"""Diffs of IR that ignore the renumbering of values, blocks and aliases, but not a change of operand."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from .cache import Cache
from .views import align

if TYPE_CHECKING:
    from .stages import Stage

_CONTEXT = 3
_STRING = r'"(?:[^"\\\n]|\\.)*"'
# What the printer names for itself. Strings are matched so that a `%d` inside one is not taken for a name.
_NAMES = {
    "mlir": re.compile(rf"({_STRING})|(%[\w$.-]+|\^bb\d+|#(?:map|set|loc)\d*\b)|  // (?:\d+ |no )?pred.*"),
    "llvm-ir": re.compile(rf"({_STRING})|(%[\w$.-]+|[!#]\d+|^\d+(?=:))| +; preds = .*", re.MULTILINE),
}
# What follows a name where it is defined: `%0 =`, `%a, %b =`, `%0:2 =`, `%arg0: f32`, `(%i, %j) in`, `^bb1:`.
_DEFINES = re.compile(r"(?:, %[\w$.-]+)*\)?(?::\d+)?(?: =| in \()|:(?: |$)")
_FUNCTION = re.compile(r" *(?:\w+\.func|define) ")


class Change(NamedTuple):
    """Lines `old_start` up to `old_end` became lines `new_start` up to `new_end`, counting from 0."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


_recent: Cache[list[Change]] = Cache(200, 200_000, len)


def lines_of(text: str) -> list[str]:
    """Only a newline ends a line: a string in IR may hold any other separator."""
    return text.removesuffix("\n").split("\n") if text else []


def unified(stage: Stage) -> str:
    """The diff of `stage` against the stage before it; empty if there is none, or nothing changed."""
    before = stage.previous
    if before is None or not stage.changed:
        return ""
    body = list(hunks(before.text, stage.text, stage.language))
    return "\n".join([f"--- {before.name}", f"+++ {stage.name}", *body, ""]) if body else ""


def hunks(old_text: str, new_text: str, language: str) -> Iterator[str]:
    """The lines of a unified diff. Context is shown as it is in the new text."""
    old, new = lines_of(old_text), lines_of(new_text)
    groups: list[list[Change]] = []
    for change in changes(old_text, new_text, language):
        if not groups or change.new_start - groups[-1][-1].new_end > 2 * _CONTEXT:
            groups.append([])
        groups[-1].append(change)
    for group in groups:
        first, last = group[0], group[-1]
        above, below = min(_CONTEXT, first.new_start), min(_CONTEXT, len(new) - last.new_end)
        was = _span(first.old_start - above, last.old_end + below)
        yield f"@@ -{was} +{_span(first.new_start - above, last.new_end + below)} @@"
        position = first.new_start - above
        for change in group:
            yield from (" " + line for line in new[position : change.new_start])
            yield from ("-" + line for line in old[change.old_start : change.old_end])
            yield from ("+" + line for line in new[change.new_start : change.new_end])
            position = change.new_end
        yield from (" " + line for line in new[position : position + below])


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def changes(old_text: str, new_text: str, language: str) -> list[Change]:
    """The runs of lines that differ."""
    key = (language, *(hashlib.sha256(text.encode(errors="replace")).digest() for text in (old_text, new_text)))
    return _recent.get(key, lambda: _changes(old_text, new_text, language))


def _changes(old_text: str, new_text: str, language: str) -> list[Change]:
    old, new = lines_of(old_text), lines_of(new_text)
    same = align.pairs(shapes(old_text, language), shapes(new_text, language))
    if names := _NAMES.get(language):
        rewired = _rewired(old, new, same, names)
        same = [pair for pair in same if pair not in rewired]
    found, i, j = [], 0, 0
    for next_i, next_j in [*same, (len(old), len(new))]:
        if (next_i, next_j) != (i, j):
            found.append(Change(i, next_i, j, next_j))
        i, j = next_i + 1, next_j + 1
    return found


def shapes(text: str, language: str) -> list[str]:
    """Each line without its names or indentation. A closing brace keeps its indentation, which is all it has."""
    if names := _NAMES.get(language):
        text = "".join(filter(None, _without_names(names.split(text))))
    return [line if (bare := line.strip()) == "}" else bare for line in lines_of(text)]


def _without_names(pieces: list[str]) -> list[str]:
    pieces[2::3] = ["%" if name else "" for name in pieces[2::3]]
    return pieces


def _rewired(old: list[str], new: list[str], same: align.Pairs, names: re.Pattern[str]) -> set[tuple[int, int]]:
    """The pairs of lines that look alike but use different values.

    Lines that are paired define the same values. A value whose definition was replaced
    is taken to have become whatever stands in its first use.
    """
    became: dict[str, str] = {}
    kept: set[str] = set()  # The new names of values whose definitions are paired.
    guessed: dict[str, tuple[int, int]] = {}  # Where a block was used ahead of its label.
    rewired = set()
    next_i = next_j = 0
    for pair in same:
        i, j = pair
        for line in old[next_i:i]:
            for name in _defined(line, names, became):
                became.pop(name, None)
        for line in new[next_j:j]:
            kept.difference_update(_defined(line, names, kept))
        next_i, next_j = i + 1, j + 1
        line = old[i]
        if _FUNCTION.match(line):
            became, kept, guessed = {}, set(), {}
        for match, other in zip(names.finditer(line), names.finditer(new[j]), strict=False):
            was, now = match[2], other[2]
            if not was or not now:
                continue
            if _is_definition(match):
                if was in guessed and became.get(was) != now:
                    rewired.add(guessed[was])
                guessed.pop(was, None)
                became[was] = now
                kept.add(now)
            elif became.get(was) != now:
                if was in became or now in kept:
                    rewired.add(pair)
                else:
                    became[was] = now
                    if was[0] == "^":
                        guessed[was] = pair
    return {(i, j) for i, j in rewired if old[i].strip() != new[j].strip()}


def _is_definition(name: re.Match[str]) -> bool:
    line = name.string
    return bool(_DEFINES.match(line, name.end())) or (name[0][0] == "^" and line[: name.start()].isspace())


def _defined(line: str, names: re.Pattern[str], known: dict[str, str] | set[str]) -> list[str]:
    """The names that an unpaired line takes over. A new function takes them all."""
    if _FUNCTION.match(line):
        return list(known)
    return [match[2] for match in names.finditer(line) if match[2] in known and _is_definition(match)]
