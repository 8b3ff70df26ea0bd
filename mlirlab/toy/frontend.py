"""Toy source to a snapshot of Toy IR, with the syntax tree as its listing."""

import time

from ..compiler.ir import session
from ..compiler.snapshot import Listing, Outcome
from ..source import Source
from . import generator, parser, tree_printer


def read(source: Source) -> Outcome:
    start = time.perf_counter()
    definitions = parser.parse(source.text)
    module = generator.generate(definitions)
    listing = Listing("ast", tree_printer.text(definitions, source.name))
    return Outcome(session.freeze(module), listing, time.perf_counter() - start)
