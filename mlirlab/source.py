"""The text that the user gave."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from . import limits
from .errors import CompileError, Note

_QUOTE_WIDTH = 120


@dataclass(frozen=True)
class Source:
    """A program's text. Every location in its IR is a line and column of `text`."""

    text: str
    language: Literal["mlir", "toy"] = "mlir"
    name: str = "<cell>"

    def __post_init__(self) -> None:
        if len(self.text) > limits.SOURCE_BYTES:
            raise CompileError(f"The source is over the size limit of {limits.SOURCE_BYTES >> 20} MiB.")
        object.__setattr__(self, "text", self.text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))

    @classmethod
    def read(cls, path: Path) -> Source:
        """The source in a .mlir, .mlirbc or .toy file."""
        return cls(path.read_text(encoding="utf-8"), "toy" if path.suffix == ".toy" else "mlir", str(path))

    def annotate(self, note: Note) -> str:
        """The note's message, then its line with a caret under its column."""
        lines = self.text.split("\n", note.line or 0)
        if not note.line or note.line > len(lines):
            return note.message
        line, column = lines[note.line - 1], (note.column or 1) - 1
        start = max(0, column - _QUOTE_WIDTH // 2) if len(line) > _QUOTE_WIDTH else 0
        quoted = line[start : start + _QUOTE_WIDTH].expandtabs(4)
        where = f"line {note.line}" if self.name.startswith("<") else f"{self.name}, line {note.line}"
        text = f"{where}: {note.message}\n{note.line:>5} | {quoted}"
        return f"{text}\n      | {' ' * len(line[start:column].expandtabs(4))}^" if note.column else text
