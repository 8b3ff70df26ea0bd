"""Store each memref element of fewer than 8 bits in a byte of its own, as numpy does."""

from mlir import ir
from mlir.dialects import arith, builtin

from ...ir import build, walk

# For each op that accesses memory: where its memref is, and where the operand of element type is, if it has one.
_ACCESSES: dict[str, tuple[int, int | None]] = {
    "memref.load": (0, None),
    "memref.store": (1, 0),
    "memref.atomic_rmw": (1, 0),
    "vector.load": (0, None),
    "vector.store": (1, 0),
    "vector.maskedload": (0, -1),
    "vector.maskedstore": (0, -1),
    "vector.expandload": (0, -1),
    "vector.compressstore": (0, -1),
    "vector.gather": (0, -1),
    "vector.scatter": (0, -1),
    "vector.transfer_read": (0, -1),
    "vector.transfer_write": (1, 0),
}


def run(module: ir.Operation) -> None:
    ops = walk.ops(module)
    for op in ops:
        if op.name in _ACCESSES and _widened(op.operands[_ACCESSES[op.name][0]].type):
            _widen_access(op)
    for op in ops:
        _widen_types(op)


def _scalar(of: ir.Type) -> ir.Type:
    return _scalar(of.element_type) if isinstance(of, ir.ShapedType) else of


def _like(shaped: ir.Type, scalar: ir.Type) -> ir.Type:
    return ir.VectorType.get(shaped.shape, scalar) if isinstance(shaped, ir.VectorType) else scalar


def _bytes_for(narrow: ir.Type) -> ir.Type:
    return _like(narrow, ir.IntegerType.get_signless(8))


def _widened(of: ir.Type) -> ir.Type | None:
    """The type that takes the place of a memref or function type, or None if it stays."""
    if isinstance(of, ir.FunctionType):
        inputs, results = ([_widened(each) or each for each in part] for part in (of.inputs, of.results))
        wide = ir.FunctionType.get(inputs, results)
        return None if wide == of else wide
    if not isinstance(of, ir.MemRefType | ir.UnrankedMemRefType):
        return None
    scalar = _scalar(of)
    if not isinstance(scalar, ir.IntegerType | ir.FloatType) or scalar.width >= 8:
        return None
    element = _widened(of.element_type) or _bytes_for(of.element_type)
    if isinstance(of, ir.UnrankedMemRefType):
        return ir.UnrankedMemRefType.get(element, of.memory_space)
    return ir.MemRefType.get(of.shape, element, of.layout, of.memory_space)


def _widen_types(op: ir.Operation) -> None:
    arguments = [argument for region in op.regions for block in region.blocks for argument in block.arguments]
    for value in (*op.results, *arguments):
        if wide := _widened(value.type):
            value.set_type(wide)
    if op.name in ("func.func", "async.func", "memref.global"):
        key = "type" if op.name == "memref.global" else "function_type"
        if wide := _widened(op.attributes[key].value):
            op.attributes[key] = ir.TypeAttr.get(wide)
            if "initial_value" in op.attributes and not isinstance(op.attributes["initial_value"], ir.UnitAttr):
                op.attributes["initial_value"] = _widened_contents(op.attributes["initial_value"])


def _widened_contents(contents: ir.DenseElementsAttr) -> ir.DenseElementsAttr:
    byte = ir.IntegerType.get_signless(8)
    values = [contents.get_splat_value().value] if contents.is_splat else [contents[i] for i in range(len(contents))]
    elements = [ir.IntegerAttr.get(byte, int(value)) for value in values]
    return ir.DenseElementsAttr.get(elements, ir.RankedTensorType.get(contents.type.shape, byte))


def _widen_access(op: ir.Operation) -> None:
    position = _ACCESSES[op.name][1]
    if op.name == "vector.transfer_read":  # The padding follows the indices, and a mask may follow it.
        position = 1 + op.operands[0].type.rank
    if position is not None:
        with build.before(op):
            op.operands[position] = _extend(op.operands[position])
    for result in op.results:
        narrow, uses = result.type, list(result.uses)
        result.set_type(_bytes_for(narrow))
        with ir.InsertionPoint.after(op), op.location:
            truncated = _truncate(result, narrow)
        for owner, number in [(use.owner, use.operand_number) for use in uses]:
            owner.operands[number] = truncated


def _signless(of: ir.Type) -> ir.Type:
    return _like(of, ir.IntegerType.get_signless(_scalar(of).width))


def _reinterpret(value: ir.Value, to: ir.Type) -> ir.Value:
    if value.type == to:
        return value
    if isinstance(_scalar(to), ir.FloatType) or isinstance(_scalar(value.type), ir.FloatType):
        return arith.bitcast(to, value)
    return builtin.unrealized_conversion_cast([to], [value])


def _extend(value: ir.Value) -> ir.Value:
    scalar = _scalar(value.type)
    signed = isinstance(scalar, ir.IntegerType) and scalar.width > 1 and not scalar.is_unsigned
    return (arith.extsi if signed else arith.extui)(_bytes_for(value.type), _reinterpret(value, _signless(value.type)))


def _truncate(value: ir.Value, narrow: ir.Type) -> ir.Value:
    return _reinterpret(arith.trunci(_signless(narrow), value), narrow)
