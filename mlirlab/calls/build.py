"""A build is the native code for one function and one variant of its arguments, with the stages that led there."""

from __future__ import annotations

import dataclasses
import functools
import json
from typing import TYPE_CHECKING

from ..backends import cpu
from ..backends.native import libraries
from ..compiler import plans, runner
from ..compiler.signature import Signature
from ..compiler.steps import Step
from ..errors import Error
from .binding import Variant

if TYPE_CHECKING:
    from ..module import Module

_RAISING = "raise-affine-to-linalg"
"""Keeps a program's meaning only for distinct arguments, so other builds leave it out even if the user named it."""


def _json(value: object) -> str:
    return "'" + json.dumps(value, separators=(",", ":")).replace("'", "\\u0027") + "'"


class Build:
    def __init__(self, owner: Module, signature: Signature, variant: Variant) -> None:
        self.variant = variant
        self._owner, self._signature = owner, signature
        start = self.start = owner.lowering_start()
        self.callbacks = [
            (owner.signatures[name], value)
            for name, value in (start.options.symbols or {}).items()
            if libraries.is_python(value) and name in owner.signatures and not owner.signatures[name].defined
        ]
        chosen = f"name={_json(signature.name)}" + (f" type='{signature.type}'" if signature.lowered else "")
        assumed = {name: getattr(variant, name) for name in ("shapes", "same", "strided")}
        facts = " ".join(f"{name}={_json(value)}" for name, value in assumed.items() if value)
        linking = ["distinct=false"] * variant.overlapping
        linking += [f"python={_json([each.name for each, _ in self.callbacks])}"] * bool(self.callbacks)
        options = dataclasses.replace(start.options, plain=start.options.plain or variant.overlapping)
        steps = plans.for_call(
            options,
            start.snapshot,
            entry=[Step(f"select-function{{{chosen}}}", "call")]
            + [Step(f"specialize-arguments{{{facts}}}", "call")] * bool(facts),
            linking=Step(f"link-runtime{{{' '.join(linking)}}}" if linking else "link-runtime", "llvm"),
        )
        users = [stage.step for stage in owner.stages.ready[1:]] if start is not owner.input else []
        if (variant.same or variant.overlapping) and any(step.name == _RAISING for step in users):
            start, steps = owner.input, [step for step in users if step.name != _RAISING] + steps
        self.module = owner.with_steps(start, steps)
        """What this build runs, stage by stage."""

    @functools.cached_property
    def abi(self) -> Signature:
        """The signature after `make-executable-abi`, which says what results the caller allocates."""
        stages = self.module.stages
        stage = stages.reach("make-executable-abi")
        described = (runner.ask("compiler.ir.signatures:describe_entry", each.snapshot) for each in stage.history())
        signature: Signature = next(filter(None, described))
        return signature

    @functools.cached_property
    def program(self) -> cpu.Program:
        options = self.module.options
        # In the order of the stages, so that the worker still has each one's module.
        hazards = runner.ask("compiler.ir.objects:hazards", self.module.stages.reach("select-function").snapshot)
        abi = self.abi
        outcome = self.module.stages.reach("optimize-llvm-ir").outcome
        try:
            image = runner.ask("compiler.ir.objects:image", outcome, options.opt, options.cpu or "", doing="LLVM")
            program = cpu.Program(image, options, hazards, self._owner.storage)
        except Error as error:
            raise error.quoting(self.module.source) from None
        shapes = ", ".join("x".join(map(str, shape)) for shape in self.variant.shapes if shape)
        sharing = " (arguments overlap)" * bool(self.variant.same or self.variant.overlapping)
        self._owner.builds[f"{abi.name}({shapes}){sharing}"] = self.module
        return program
