"""Write each dilated convolution as linalg ops that step over the holes, which jaxlib would fill with zeros.

The gradients of a strided convolution are dilated. Where the input has the holes, each phase of the result meets them
with the same taps of the filter, and so is a small convolution with the other taps. As in XLA, holes give no terms.
If all phases have as many taps, one convolution computes them as its channels, which are then spread out.

Before:

    func.func @f(%x: tensor<1x9x2xf32>, %w: tensor<3x2x4xf32>) -> tensor<1x5x4xf32> {
      %r = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {rhs_dilate = [2]}
        {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
        : (tensor<1x9x2xf32>, tensor<3x2x4xf32>) -> tensor<1x5x4xf32>
      return %r : tensor<1x5x4xf32>
    }

After:

    ...
    linalg.generic ...
    arith.mulf ...
"""

import itertools
import math
import re
from typing import NamedTuple

from mlir import ir

from ...ir import build, structured
from ...ir.numbers import Number
from . import _ops

_MOST_PHASES = 16
_FEW_PHASES, _MANY_CHANNELS, _MOST_WASTE = 4, 16, 1.2
"""A few phases that fill vectors by themselves stay apart, if together they would take this many times the work."""
_LAYOUTS = re.compile(r"<\[([\w, ]+)\]x\[([\w, ]+)\]->\[([\w, ]+)\]>")


class _Phase(NamedTuple):
    """Some of the results along one spatial axis: result `r` of them sums `input[first + r * stride + t * dilation]`
    times tap `t` of some of the taps."""

    results: range
    taps: range
    first: int
    stride: int
    dilation: int

    @property
    def inputs(self) -> range:
        last = self.first + (len(self.results) - 1) * self.stride + (len(self.taps) - 1) * self.dilation
        return range(self.first, last + 1)


def run(module: ir.Operation) -> None:
    for op in _ops.named(module, "convolution"):
        found = _LAYOUTS.search(str(_ops.attribute(op, "dimension_numbers")))
        layouts = [each.split(", ") for each in found.groups()] if found and _is_plain(op) else []
        phases = _phases(op, layouts) if layouts else {}
        with build.before(op):
            if phases and _has_equal_phases(op, layouts) and not _is_quicker_apart(op, layouts, phases):
                build.replace(op, _expand_as_channels(op, layouts, phases))
            elif phases and math.prod(map(len, phases.values())) <= _MOST_PHASES:
                build.replace(op, _expand(op, layouts, phases))


def _is_plain(op: ir.Operation) -> bool:
    """Whether it has floats of static shapes, and neither groups nor reversed windows."""
    types = [each.type for each in (*op.operands, op.result)]
    if not all(of.has_static_shape and 0 not in of.shape and isinstance(of.element_type, ir.FloatType) for of in types):
        return False
    groups = (_ops.attribute(op, f"{kind}_group_count").value for kind in ("feature", "batch"))
    return set(groups) == {1} and "true" not in str(_ops.attribute(op, "window_reversal"))


def _phases(op: ir.Operation, layouts: list[list[str]]) -> dict[str, list[_Phase]]:
    """For each spatial axis. Empty for a convolution that is better left to jaxlib."""
    rank = len(layouts[0]) - 2
    strides, gaps, dilations = (
        _ops.sizes(op, each, rank) for each in ("window_strides", "lhs_dilation", "rhs_dilation")
    )
    if max(gaps + dilations, default=1) == 1:
        return {}
    found = {}
    for axis, (low, _) in enumerate(_ops.padding(op, rank)):
        name, stride, gap, dilation = str(axis), strides[axis], gaps[axis], dilations[axis]
        if gap > 1 and max(stride, dilation) > 1:
            return {}
        taps, results = op.operands[1].type.shape[layouts[1].index(name)], op.result.type.shape[layouts[2].index(name)]
        starts = [(result, (low - result) % gap) for result in range(min(gap, results))]
        found[name] = [
            _Phase(range(result, results, gap), range(tap, taps, gap), (result + tap - low) // gap, stride, dilation)
            for result, tap in starts
            if tap < taps
        ]
    return found if all(found.values()) else {}


def _gaps(op: ir.Operation) -> dict[str, int]:
    """How far apart the elements of the input lie along each spatial axis."""
    return {str(axis): gap for axis, gap in enumerate(_ops.sizes(op, "lhs_dilation", op.result.type.rank - 2))}


def _has_equal_phases(op: ir.Operation, layouts: list[list[str]]) -> bool:
    gaps, taps = _gaps(op), dict(zip(layouts[1], op.operands[1].type.shape, strict=True))
    return max(gaps.values()) > 1 and all(taps[name] % gap == 0 for name, gap in gaps.items())


def _is_quicker_apart(op: ir.Operation, layouts: list[list[str]], phases: dict[str, list[_Phase]]) -> bool:
    """As channels, all phases would have to cover the inputs of each, which counts where there are few of those."""
    sides = [(len(some[0].results), len({each.first for each in some}) - 1) for some in phases.values()]
    waste = math.prod((length + extra) / length for length, extra in sides)
    is_wide = op.result.type.shape[layouts[2].index("f")] >= _MANY_CHANNELS
    return bool(is_wide and waste > _MOST_WASTE and math.prod(map(len, phases.values())) <= _FEW_PHASES)


def _expand_as_channels(op: ir.Operation, layouts: list[list[str]], phases: dict[str, list[_Phase]]) -> ir.Value:
    """Result `r * gap + p - skipped` along an axis is channel `p` at `r`, and has every tap `t * gap + gap - 1 - p`."""
    (image, filters), element, gaps = op.operands, op.result.type.element_type, _gaps(op)
    images, taps, results = (
        dict(zip(layout, value.type.shape, strict=True))
        for layout, value in zip(layouts, (image, filters, op.result), strict=True)
    )
    merged, skipped = {}, {}
    for (name, gap), (low, _) in zip(gaps.items(), _ops.padding(op, len(gaps)), strict=True):
        first, skipped[name] = divmod(gap - 1 - low, gap)
        count = math.ceil((skipped[name] + results[name]) / gap)
        merged[name] = phases[name][0]._replace(results=range(count), taps=range(taps[name] // gap), first=first)
    padding = {name: [-each.first, each.inputs.stop - images[name]] for name, each in merged.items()}
    zero = _ops.splat(_ops.tensor([], image.type.element_type), 0)
    image = _ops.pad(image, zero, [padding.get(name, [0, 0]) for name in layouts[0]])

    channels = {f"phase {name}": gap for name, gap in gaps.items()} | {"f": results["f"]}
    sizes = {name: len(each.taps) for name, each in merged.items()} | {"i": taps["i"]}
    split = _with_phases(["f" if name == "o" else name for name in layouts[1]], gaps)
    filters = _ops.reshape(filters, [(sizes | channels)[name] for name in split])
    filters = _ops.create("reverse", [filters], dimensions=[split.index(f"phase {name}") for name in gaps])
    filters = _ops.transpose(filters, [split.index(name) for name in sizes | channels])
    filters = _ops.reshape(filters, [*sizes.values(), math.prod(channels.values())])

    places = {"b": results["b"]} | {name: len(each.results) for name, each in merged.items()}
    start = _ops.splat(_ops.tensor([*places.values(), filters.type.shape[-1]], element), 0)
    result = _convolve(image, filters, start, [layouts[0], [*sizes, "o"], [*places, "f"]], merged)
    axes = places | channels
    result = _ops.reshape(result, list(axes.values()))
    result = _ops.transpose(result, [list(axes).index(name) for name in _with_phases(layouts[2], gaps)])
    result = _ops.reshape(result, [axes[name] * gaps.get(name, 1) for name in layouts[2]])
    starts = (skipped.get(name, 0) for name in layouts[2])
    return _ops.part(result, [range(at, at + size) for at, size in zip(starts, results.values(), strict=True)])


def _with_phases(layout: list[str], gaps: dict[str, int]) -> list[str]:
    """The axes, with an axis of phases after each spatial one."""
    return [each for name in layout for each in ([name, f"phase {name}"] if name in gaps else [name])]


def _expand(op: ir.Operation, layouts: list[list[str]], phases: dict[str, list[_Phase]]) -> ir.Value:
    (image, filters), element = op.operands, op.result.type.element_type
    padding = {
        name: [max(0, -min(each.first for each in some)), max(0, max(each.inputs.stop for each in some) - size)]
        for name, size in zip(layouts[0], image.type.shape, strict=True)
        if (some := phases.get(name))
    }
    zero = _ops.splat(_ops.tensor([], image.type.element_type), 0)
    image = _ops.pad(image, zero, [padding.get(name, [0, 0]) for name in layouts[0]])
    result = _ops.splat(op.result.type, 0)
    for combination in itertools.product(*phases.values()):
        chosen = dict(zip(phases, combination, strict=True))
        inputs = {
            name: range(each.first + padding[name][0], each.inputs.stop + padding[name][0])
            for name, each in chosen.items()
        }
        boxes = [
            [ranges.get(name, range(size)) for name, size in zip(layout, value.type.shape, strict=True)]
            for value, layout, ranges in (
                (image, layouts[0], inputs),
                (filters, layouts[1], {name: each.taps for name, each in chosen.items()}),
                (result, layouts[2], {name: each.results for name, each in chosen.items()}),
            )
        ]
        start = _ops.splat(_ops.tensor(list(map(len, boxes[2])), element), 0)
        part = _convolve(_ops.part(image, boxes[0]), _ops.part(filters, boxes[1]), start, layouts, chosen)
        result = _ops.with_part(result, boxes[2], part)
    return result


def _convolve(
    image: ir.Value, filters: ir.Value, start: ir.Value, layouts: list[list[str]], phases: dict[str, _Phase]
) -> ir.Value:
    """The loops follow the axes of the result, and then those of the image."""
    rank = len(layouts[2])
    terms = [name for name in layouts[0] if name != "b"]
    outer = {name: ir.AffineDimExpr.get(loop) for loop, name in enumerate(layouts[2])}
    inner = {name: ir.AffineDimExpr.get(loop) for loop, name in enumerate(terms, rank)}
    windows = {name: outer[name] * each.stride + inner[name] * each.dilation for name, each in phases.items()}
    subscripts = (windows | {"b": outer["b"], "f": inner["f"]}, inner | {"i": inner["f"], "o": outer["f"]}, outer)
    count = rank + len(terms)
    maps = [
        ir.AffineMap.get(count, 0, [by_name[name] for name in layout])
        for by_name, layout in zip(subscripts, layouts, strict=True)
    ]

    def add_term(elements: list[ir.Value]) -> list[ir.Value]:
        left, right, total = (Number(each).to(elements[-1].type) for each in elements)
        return [(total + left * right).value]

    return structured.generic([image, filters], [start], maps, range(rank, count), add_term).result
