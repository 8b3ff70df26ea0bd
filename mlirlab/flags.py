"""The compile options as flags, for the magics and the command line."""

import argparse
import re
from collections.abc import Sequence
from typing import NoReturn

from .compiler import pipeline
from .errors import ArgumentError, CompileError, nearest
from .options import CONTRACTIONS, TARGETS, Options


class Parser(argparse.ArgumentParser):
    """Takes the compile options. Any other flag is a pass, as for `mlir-opt`."""

    def __init__(self, prog: str, description: str | None = None, add_help: bool = False) -> None:
        super().__init__(prog, description=description, add_help=add_help, allow_abbrev=False)
        self.add_argument(
            "-p", "--passes", action="append", metavar="TEXT", help="these passes in place of the automatic lowering"
        )
        self.add_argument("-t", "--target", metavar="T", help=", ".join(TARGETS))
        self.add_argument(
            "-O", dest="opt", type=int, default=2, metavar="N", help="0 to 3; -O0 is the textbook lowering"
        )
        self.add_argument("--cpu", metavar="NAME", help="the CPU to compile for")
        self.add_argument("--contraction", metavar="KIND", help=", ".join(CONTRACTIONS))
        self.add_argument("--unchecked", action="store_true", help="leave out run-time checks")

    @property
    def flags(self) -> list[str]:
        return list(self._option_string_actions)

    def read(self, words: Sequence[str]) -> tuple[argparse.Namespace, Options]:
        rewritten: list[str] = []
        for word in words:
            if rewritten[-1:] in (["-p"], ["--passes"]):
                rewritten[-1] = f"--passes={word}"
            else:
                rewritten.append(f"--passes={self._pass_flag(word)}" if self._is_pass(word) else word)
        arguments = self.parse_intermixed_args(rewritten)
        chosen = {name: getattr(arguments, name) for name in ("passes", "target", "opt", "cpu", "contraction")}
        return arguments, Options(checked=not arguments.unchecked, **chosen)

    def _is_pass(self, word: str) -> bool:
        return bool(re.match(r"--?[a-z]", word)) and word.partition("=")[0] not in self.flags

    def _pass_flag(self, word: str) -> str:
        name, equals, options = word.partition("=")
        # A shell has taken the quotes off `--pass="a=1 b=2"`.
        text = f'{name}="{options}"' if equals and "{" not in name and options[:1] not in "\"'" else word
        try:
            pipeline.parse(text)
        except CompileError:
            if hint := nearest(name, [flag for flag in self.flags if flag.startswith("--")], cutoff=0.7):
                self.error(f"Unknown option {name}.{hint}")
            raise
        return text

    def error(self, message: str) -> NoReturn:
        raise ArgumentError(f"{self.prog}: {message}")
