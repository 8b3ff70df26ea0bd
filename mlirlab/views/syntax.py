"""Splits a line into tokens, by the rules that the stepper uses in the browser."""

import functools
import re
from collections.abc import Iterator

from . import assets


def rules(language: str) -> list[tuple[str, str]]:
    """Each kind of token with its pattern."""
    syntax = assets.syntax()
    return [(kind, pattern) for kind, pattern in syntax["languages"][syntax["aliases"].get(language, language)]]


@functools.cache
def _scanner(language: str) -> tuple[re.Pattern[str], list[str]]:
    kinds, patterns = zip(*rules(language), strict=True)
    return re.compile("|".join(f"({pattern})" for pattern in patterns)), ["", *kinds]


def tokens(line: str, language: str) -> Iterator[tuple[str, str]]:
    """The kind and text of each piece of `line`. What no rule matches is a `word`."""
    scanner, kinds = _scanner(language)
    position = 0
    for match in scanner.finditer(line):
        if (kind := kinds[match.lastindex or 0]) != "word":
            yield "word", line[position : match.start()]
            yield kind, match[0]
            position = match.end()
    yield "word", line[position:]
