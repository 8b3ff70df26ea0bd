"""Rewrite the StableHLO ops that jaxlib would refuse or get wrong, as others that it converts well.

The operands of a product take the type of its result, since jaxlib would extend an unsigned one as signed, and small
floats are summed in `f32`. A conversion of a float to an integer saturates, as in XLA. Ops that only guide XLA go.

Before:

    func.func @f(%a: tensor<4xui8>, %b: tensor<4xui8>) -> tensor<i64> {
      %r = stablehlo.dot_general %a, %b, contracting_dims = [0] x [0] : (tensor<4xui8>, tensor<4xui8>) -> tensor<i64>
      return %r : tensor<i64>
    }

After:

    ...
    %0 = stablehlo.convert %arg0 : (tensor<4xui8>) -> tensor<4xi64>
    %1 = stablehlo.convert %arg1 : (tensor<4xui8>) -> tensor<4xi64>
    %2 = stablehlo.dot_general %0, %1, ...
"""

import math
from collections.abc import Callable

from mlir import ir
from mlir.dialects import cf, tensor

from ...ir import build, elements, walk
from ...ir.numbers import Number
from . import _batch_norms, _loops, _ops

_NARROW_INTEGERS = {"i8", "ui8", "i16"}


def run(module: ir.Operation, *, halves: bool = False) -> None:
    """With `halves`, for tensor cores, a product that is summed in f32 keeps its 16-bit floats."""
    _take_tuples_apart(module)
    _drop_algorithms(module)
    for op in walk.ops(module, "stablehlo.", "sdy.")[::-1]:
        name = op.name.removeprefix("stablehlo.")
        if rule := _zero if name in _ON_PARTS and all(map(_is_empty, op.results)) else _RULES.get(name):
            with build.before(op):
                rule(op)
    for op in _ops.named(module, "dot_general", "convolution") if halves else ():
        narrow = [_before_widening(each, "f32", {"f16", "bf16"}) for each in op.operands]
        if _can_widen(op) and len({each.type.element_type for each in narrow}) == 1:
            op.operands[0], op.operands[1] = narrow


def _is_empty(value: ir.Value) -> bool:
    return value.type.has_static_shape and 0 in value.type.shape


def _zero(op: ir.Operation) -> None:
    build.replace(op, *(_ops.splat(each.type, 0) for each in op.results))


def _concatenation(op: ir.Operation) -> None:
    parts = [each for each in op.operands if not _is_empty(each)]
    is_static = all(each.type.has_static_shape for each in (*parts, op.result))
    if parts and is_static:  # jaxlib would choose the part anew for each element.
        build.replace(op, tensor.concat(op.result.type, _ops.attribute(op, "dimension"), parts))
    elif 0 < len(parts) < len(op.operands):
        build.replace(op, _ops.create("concatenate", parts, op.result.type, dimension=_ops.attribute(op, "dimension")))


def _update(op: ir.Operation) -> None:
    whole, part = op.operands[0], op.operands[1]
    if _is_empty(part):
        build.replace(op, whole)
    elif part.type == whole.type and whole.type.has_static_shape:
        build.replace(op, part)
    else:
        _cap_indices(op, 2)


def _dynamic_slice(op: ir.Operation) -> None:
    if op.operands[0].type == op.result.type:  # jaxlib crashes on rank 0.
        build.replace(op, op.operands[0])
    else:
        _cap_indices(op)


def _cap_indices(op: ir.Operation, first: int = 1) -> None:
    """jaxlib would take a `ui64` in the upper half of its range for a negative index, and clamp it to the start."""
    for position, index in list(enumerate(op.operands))[first:]:
        if str(index.type.element_type) == "ui64" and index.type.has_static_shape:
            op.operands[position] = _ops.create("minimum", [index, _ops.splat(index.type, 2**62)])


def _padding(op: ir.Operation) -> None:
    if _is_empty(op.operands[0]):
        build.replace(op, _ops.broadcast(op.operands[1], op.result.type.shape, []))


def _is_small_float(of: ir.Type) -> bool:
    return isinstance(of, ir.FloatType) and of.width < 32


def _compute_in(op: ir.Operation, element: ir.Type) -> None:
    """Convert the operands to `element`, and the result back from it."""
    for position, operand in enumerate(op.operands):
        op.operands[position] = _ops.convert(operand, element)
    if (old := op.result.type.element_type) != element:
        uses = walk.uses(op.result)
        op.result.set_type(elements.like(op.result.type, element))
        narrowed = _ops.convert(op.result, old)
        narrowed.owner.move_after(op)
        for user, position in uses:
            user.operands[position] = narrowed


def _product(op: ir.Operation) -> None:
    if op.name == "stablehlo.dot_general" and [each.type.rank for each in op.operands] == [4, 2]:
        left, right = _ops.dot_axes(op, 0), _ops.dot_axes(op, 1)
        if (left, right) == ([[0], [2]], [[0], [1]]):  # jaxlib takes this for a batch of matmuls, and fails.
            op.operands[0], op.operands[1] = op.operands[1], op.operands[0]
            _ops.set_dot_axes(op, right, left)
    element = op.result.type.element_type
    narrow = [_before_widening(each, "i32", _NARROW_INTEGERS) for each in op.operands]
    given = {str(each.type.element_type) for each in narrow}
    if _can_widen(op) and str(element) == "i32" and given <= _NARROW_INTEGERS:
        # They stay narrow, which is faster.
        common = ir.IntegerType.get_signless(8 if given == {"i8"} else 16)
        for position, operand in enumerate(narrow):
            op.operands[position] = _ops.convert(operand, common)
        return
    _compute_in(op, ir.F32Type.get() if _is_small_float(element) else element)


def _can_widen(op: ir.Operation) -> bool:
    """Whether jaxlib converts this product if its result is wider than its operands."""
    groups = [_ops.attribute(op, f"{kind}_group_count") for kind in ("feature", "batch")]
    return op.name != "stablehlo.dot" and all(each is None or each.value == 1 for each in groups)


def _before_widening(value: ir.Value, wide: str, narrow: set[str]) -> ir.Value:
    op = walk.producer(value)
    if op is None or op.name != "stablehlo.convert" or str(value.type.element_type) != wide:
        return value
    return op.operands[0] if str(op.operands[0].type.element_type) in narrow else value


def _reduction(op: ir.Operation) -> None:
    if not len(_ops.attribute(op, "dimensions" if op.name == "stablehlo.reduce" else "window_dimensions")):
        pairs = zip(op.operands, op.results, strict=False)
        build.replace(op, *(_ops.convert(given, made.type.element_type) for given, made in pairs))
        return
    if _is_empty(op.operands[0]) and op.results[0].type.has_static_shape:
        starts = zip(list(op.operands)[len(op.results) :], (each.type for each in op.results), strict=True)
        build.replace(op, *(_ops.broadcast(_ops.convert(start, of.element_type), of.shape, []) for start, of in starts))
        return
    if len(op.results) > 1:
        return
    element = op.result.type.element_type
    if _is_small_float(element) and _ops.only_op(op.regions[0]) in ("stablehlo.add", "stablehlo.multiply"):
        element = ir.F32Type.get()
        for value in (*walk.body(op).arguments, walk.children(walk.body(op))[0].result):
            value.set_type(_ops.tensor([], element))
    _compute_in(op, element)


def _conversion(op: ir.Operation) -> None:
    [source], of = op.operands, op.result.type
    element, is_complex = of.element_type, isinstance(source.type.element_type, ir.ComplexType)
    is_from_float = is_complex or isinstance(source.type.element_type, ir.FloatType)
    if not (is_from_float and isinstance(element, ir.IntegerType) and element.width > 1 and of.has_static_shape):
        return
    real = source.type.element_type.element_type if is_complex else source.type.element_type
    source = _ops.convert(source, ir.F32Type.get() if _is_small_float(real) else real)
    least = 0 if element.is_unsigned else -(2 ** (element.width - 1))
    beyond = least + 2**element.width
    is_low = _ops.compare("LT", source, _ops.splat(source.type, least))
    is_high = _ops.compare("GE", source, _ops.splat(source.type, beyond))
    # A number that does not fit, or NaN, must not reach the conversion itself.
    fits = _ops.create("xor", [is_low, _ops.compare("LT", source, _ops.splat(source.type, beyond))])
    result = _ops.convert(_ops.create("select", [fits, source, _ops.splat(source.type, 0)]), element)
    result = _ops.create("select", [is_low, _ops.splat(of, least), result])
    build.replace(op, _ops.create("select", [is_high, _ops.splat(of, beyond - 1), result]))


def _random(op: ir.Operation) -> None:
    """The op has no state, so it gives the same numbers at each call. Each op of a module gives its own."""
    of, words, doubles = op.result.type, ir.IntegerType.get_unsigned(32), ir.F64Type.get()
    shape = _ops.static_shape(op, op.result)
    seed = walk.named(op.parent, "stablehlo.rng").index(op) + 1

    def uniform(stream: int) -> ir.Value:
        state = _ops.splat(_ops.tensor([2], ir.IntegerType.get_unsigned(64)), 2 * seed + stream)
        algorithm = {"rng_algorithm": ir.Attribute.parse("#stablehlo<rng_algorithm THREE_FRY>")}
        bits = ir.Operation.create(
            "stablehlo.rng_bit_generator", [state.type, _ops.tensor(shape, words)], [state], algorithm
        )
        return _scaled(_ops.convert(bits.results[1], doubles), 2**-32)

    a, b = (_ops.broadcast(_ops.convert(each, doubles), shape, []) for each in list(op.operands)[:2])
    if _ops.word(op, "rng_distribution") == "NORMAL":  # By the method of Box and Muller.
        radius = _ops.create("sqrt", [_scaled(_ops.create("log_plus_one", [_scaled(uniform(0), -1)]), -2)])
        factors = [b, _ops.create("multiply", [radius, _ops.create("cosine", [_scaled(uniform(1), math.tau)])])]
    else:
        factors = [_ops.create("subtract", [b, a]), uniform(0)]
    result = _ops.create("add", [a, _ops.create("multiply", factors)])
    result = _ops.create("floor", [result]) if isinstance(of.element_type, ir.IntegerType) else result
    build.replace(op, _ops.convert(result, of.element_type))


def _scaled(value: ir.Value, factor: float) -> ir.Value:
    return _ops.create("multiply", [value, _ops.splat(value.type, factor)])


def _forward(op: ir.Operation) -> None:
    build.replace(op, *op.operands)


def _bitcast(op: ir.Operation) -> None:
    if op.operands[0].type == op.result.type:  # jaxlib crashes on a complex one.
        _forward(op)


def _custom_call(op: ir.Operation) -> None:
    target = _ops.attribute(op, "call_target_name").value
    if target in ("Sharding", "LayoutConstraint"):
        _forward(op)
    elif target == "shape_assertion":
        cf.assert_(_loops.unwrap(op.operands[0]), "The arguments do not fit the symbolic shapes that were exported")
        op.erase()


def _dimension_size(op: ir.Operation) -> None:
    size = Number(tensor.dim(op.operands[0], build.index(_ops.attribute(op, "dimension").value)))
    build.replace(op, _loops.wrap(size.to(op.result.type).value))


def _drop_algorithms(module: ir.Operation) -> None:
    """A product's algorithm only allows it less precision than its types have."""
    for op in _ops.named(module, "dot_general"):
        if _ops.attribute(op, "algorithm") is not None:
            with build.before(op):
                axes = _ops.attribute(op, "dot_dimension_numbers")
                plain = _ops.create("dot_general", list(op.operands), op.result.type, dot_dimension_numbers=axes)
            build.replace(op, plain)


def _take_tuples_apart(module: ir.Operation) -> None:
    """Tokens, which order effects that cannot run here, go with the tuples once nothing uses them."""
    for op in walk.named(module, "stablehlo.get_tuple_element"):
        made = walk.producer(op.operands[0])
        if made is not None and made.name == "stablehlo.tuple":
            build.replace(op, made.operands[_ops.attribute(op, "index").value])
    for op in _ops.named(module, "tuple", "create_token", "after_all"):
        if not walk.users(op.result):
            op.erase()


_ON_PARTS = (
    *("slice", "dynamic_slice", "dynamic_update_slice", "concatenate", "pad", "gather", "reshape", "reverse"),
    *("reduce", "reduce_window"),
)
"""When their results are empty, jaxlib refuses these or may give them an offset that is out of bounds."""
_RULES: dict[str, Callable[[ir.Operation], None]] = {
    **dict.fromkeys(("dot", "dot_general", "convolution"), _product),
    **dict.fromkeys(("optimization_barrier", "sdy.sharding_constraint"), _forward),
    **dict.fromkeys(("replica_id", "partition_id"), _zero),
    **dict.fromkeys(("reduce", "reduce_window"), _reduction),
    "concatenate": _concatenation,
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _update,
    "gather": _cap_indices,
    "pad": _padding,
    "get_dimension_size": _dimension_size,
    "convert": _conversion,
    "rng": _random,
    "batch_norm_inference": _batch_norms.inference,
    "batch_norm_training": _batch_norms.training,
    "batch_norm_grad": _batch_norms.gradient,
    "custom_call": _custom_call,
    "bitcast_convert": _bitcast,
}
