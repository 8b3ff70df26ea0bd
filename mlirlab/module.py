"""A module ties source and options to stages and functions."""

from __future__ import annotations

import dataclasses
import os
from pathlib import Path
from typing import Any, Unpack

from .compiler import pipeline, plans, runner
from .compiler.snapshot import Outcome
from .compiler.steps import Step
from .errors import CompileError
from .options import OptionArguments, Options
from .source import Source
from .stages import Stage, Stages


class Module:
    """A program: `stages` are its lowering, and `module[name]` is one of its functions."""

    def __init__(self, start: list[Stage]) -> None:
        self.source = start[-1].source
        self.options = start[-1].options
        self.input = start[-1]
        if self.options.passes is None:
            self.stages = Stages(start, plans.automatic(self.options, self.input.snapshot))
        else:
            self.stages = Stages([self.input], pipeline.parse(self.options.passes))

    @classmethod
    def open(cls, source: Source, options: Options) -> Module:
        """Parse and verify `source`. No pass runs yet."""
        try:
            outcome = runner.read(source)
        except CompileError as error:
            raise error.quoting(source) from None
        tree = [Stage(source, options, Step("ast", "ast"), outcome)] if outcome.listing else []
        step = Step("input", "toy" if tree else "input")
        ir = Outcome(outcome.snapshot, seconds=outcome.seconds)
        return cls([*tree, Stage(source, options, step, ir, tree[0] if tree else None)])

    @classmethod
    def resuming(cls, stage: Stage, **changes: object) -> Module:
        """A module whose input is the MLIR of `stage`."""
        options = dataclasses.replace(stage.options, **{"passes": None, **changes})  # type: ignore[arg-type]
        return cls([Stage(stage.source, options, Step("input", "input"), Outcome(stage.snapshot), stage)])

    def stepper(self) -> Any:
        """The ipywidgets widget that steps through `stages`."""
        from . import viz

        return viz.stepper(self)

    def to_html(self) -> str:
        """The stepper as one self-contained page."""
        from . import viz

        return viz.page(self)

    def ready(self) -> Module:
        """This module, once the user's passes have run without error."""
        if self.options.passes is not None:
            self.stages.last()
        return self


def from_mlir(text: str, **options: Unpack[OptionArguments]) -> Module:
    """A module from MLIR text."""
    return Module.open(Source(text, "mlir"), Options(**options)).ready()


def from_toy(text: str, **options: Unpack[OptionArguments]) -> Module:
    """A module from Toy source."""
    return Module.open(Source(text, "toy"), Options(**options)).ready()


def load(path: str | os.PathLike[str], **options: Unpack[OptionArguments]) -> Module:
    """A module from a .mlir, .mlirbc or .toy file."""
    return Module.open(Source.read(Path(path)), Options(**options)).ready()
