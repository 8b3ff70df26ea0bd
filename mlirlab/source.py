"""The text that the user gave."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from . import limits
from .compiler import client, scan
from .errors import ArgumentError, CompileError, Note

_QUOTE_WIDTH = 120
_BYTECODE_MAGIC = b"ML\xefR"


@dataclass(frozen=True)
class Source:
    """A program's text. Every location in its IR is a line and column of `text`."""

    text: str
    language: Literal["mlir", "toy"] = "mlir"
    name: str = "<cell>"
    ir: str | None = None
    """MLIR to parse in place of `text`, for a program that was written in another language."""
    located: bool = False
    """Whether the `loc(...)` in the MLIR already point into `text`. Otherwise they are ignored."""

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise ArgumentError(f"The source must be a str, not {type(self.text).__name__}. mlirlab.load reads files.")
        _check_size(len(self.text))
        object.__setattr__(self, "text", self.text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
        if not self.text.isascii() and (half := re.search("[\ud800-\udfff]", self.text)):
            line = self.text.count("\n", 0, half.start()) + 1
            raise CompileError(f"line {line}: {half[0]!a} is not a character.", line)
        if self.language == "mlir" and not self.ir and (deep := scan.line_nested_beyond(self.text, limits.NESTING)):
            raise CompileError(f"The source is over the nesting limit of {limits.NESTING}.", deep).quoting(self)

    @classmethod
    def read(cls, path: Path) -> Source:
        """The source in a .mlir, .mlirbc or .toy file. Bytecode is printed, and that is its text."""
        try:
            _check_size(path.expanduser().stat().st_size)
            data = path.expanduser().read_bytes()
        except OSError as error:
            raise ArgumentError(f"Cannot read {path}: {error.strerror}.") from None
        if data.startswith(_BYTECODE_MAGIC):
            return cls(client.call("compiler.worker.reader:disassemble", data, doing="the parser"), "mlir", str(path))
        try:
            return cls(data.decode("utf-8"), "toy" if path.suffix.lower() == ".toy" else "mlir", str(path))
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise CompileError(f"{path}, line {line}: The file is not UTF-8 text. Save it as UTF-8.", line) from None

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


def _check_size(size: int) -> None:
    if size > limits.SOURCE_BYTES:
        raise CompileError(f"The source is over the size limit of {limits.SOURCE_BYTES / 2**20:g} MiB.")
