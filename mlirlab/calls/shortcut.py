"""A native front door for a function that is called often.

It is a Python builtin, generated for one kind of call. It reads numpy's array objects directly, and hands any
arguments that it does not recognise to the next callable, so it can only ever make a call faster.
"""

from __future__ import annotations

import ctypes
import functools
import itertools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from .. import limits
from ..backends.native import guard, linker
from ..compiler.signature import Parameter
from . import layout, values
from .call import Call, one_or_tuple

_I8, _I16, _I32, _I64 = (ir.IntType(width) for width in (8, 16, 32, 64))
_DOUBLE, _POINTER, _VOID = ir.DoubleType(), ir.PointerType(), ir.VoidType()
_SCALARS = {"float32": ir.FloatType(), "float64": _DOUBLE, "int8": _I8, "int16": _I16, "int32": _I32, "int64": _I64}

# Offsets in CPython's and numpy's objects, which both keep stable.
_HEAD = object.__basicsize__
_TYPE, _TUPLE_SIZE, _TUPLE_ITEMS = _HEAD - 8, _HEAD, tuple.__basicsize__
_DATA, _RANK, _SHAPE, _DTYPE, _FLAGS = (_HEAD + offset for offset in (0, 8, 16, 40, 48))
_BYTE_ORDER, _TYPE_NUMBER = _HEAD + 10, _HEAD + 12
_CONTIGUOUS, _ALIGNED, _WRITEABLE = 0x1, 0x100, 0x400
_NEW_FROM_DESCR = 94
_FASTCALL_WITH_KEYWORDS = 0x82


class _Method(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p)]


def _is_plain_array(parameter: Parameter) -> bool:
    contiguous = parameter.strides is None or (
        parameter.offset in (0, None)
        and set(parameter.strides[:-1]) <= {None}
        and parameter.strides[-1:] in ((), (1,), (None,))
    )
    whole = parameter.bits in (0, 8, 16, 32, 64) or parameter.dtype == "bool"
    simple = parameter.shape is not None and not parameter.lanes and parameter.alignment == 1
    return parameter.kind in ("memref", "tensor") and contiguous and whole and simple


def _is_plain_scalar(parameter: Parameter) -> bool:
    whole = parameter.bits in (0, 8, 16, 32, 64)
    return parameter.kind == "scalar" and not parameter.lanes and parameter.dtype in _SCALARS and whole


def covers(call: Call, arguments: Sequence[object], out: object) -> bool:
    """Whether a shortcut can be made for calls like this one."""
    program, results = call.build.program, call.build.abi.results
    if program.prints or program.isolated or call.build.callbacks or call.build.variant.overlapping:
        return False
    if call.build.target != "cpu":
        return False
    if call.package is not one_or_tuple or len(arguments) != len(call.arguments):
        return False
    if out is not None and (len(results) != 1 or type(out) is not np.ndarray or not out.flags.c_contiguous):
        return False
    for buffer, argument in zip(call.arguments, arguments, strict=True):
        as_given = argument is buffer.array and buffer.array.flags.c_contiguous and _is_plain_array(buffer.parameter)
        number = type(argument) in ((int,) if buffer.parameter.bits else (int, float))
        if not (as_given or (number and _is_plain_scalar(buffer.parameter))):
            return False
    for declared, result in zip(call.signature.results, results, strict=True):
        plain = out is None and _is_plain_scalar(declared) if declared.kind == "scalar" else _is_plain_array(result)
        if result.sizes is None or not plain:
            return False
    return True


def make(call: Call, arguments: Sequence[Any], out: Any, otherwise: Callable[..., Any]) -> Callable[..., Any]:
    """A builtin for calls like this one, which passes other calls on to `otherwise`."""
    source, line = call.build.module.source, call.signature.line

    def fail(record: int) -> None:
        error = guard.Record.from_address(record).error()
        error.line = error.line or line
        raise error.quoting(source)

    generator = _Generator(call.build.program.settings())
    generator.emit(call, arguments, out, fail)
    table = values.capsule_pointer(np._core._multiarray_umath._ARRAY_API, None)  # type: ignore[attr-defined]
    imports = {"PyArray_NewFromDescr": ctypes.c_size_t.from_address(table + 8 * _NEW_FROM_DESCR).value}
    library = linker.load(str(generator.module), guard.get().symbols | imports, ["shortcut"])
    method = _Method(call.signature.name.encode(), library["shortcut"], _FASTCALL_WITH_KEYWORDS, None)
    create = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.py_object)
    needed = (library, method, call.build, generator.referenced)
    # The builtin holds its "module" for life, which is how the code and all that it points at stay alive.
    builtin: Callable[..., Any] = create(("PyCFunction_NewEx", ctypes.pythonapi))(
        ctypes.addressof(method), otherwise, needed
    )
    return builtin


class _Generator:
    """Emits `shortcut(otherwise, arguments, count, keywords)`. Addresses are held as 64-bit integers."""

    def __init__(self, settings: guard.Settings) -> None:
        self.module = ir.Module()
        self.referenced: list[object] = [settings]
        self._settings = settings
        self._function = ir.Function(self.module, ir.FunctionType(_I64, [_I64] * 4), "shortcut")
        self._builder = ir.IRBuilder(self._function.append_basic_block())
        self._decline = self._function.append_basic_block("decline")

    def emit(self, call: Call, arguments: Sequence[Any], out: Any, fail: Callable[[int], None]) -> None:
        b = self._builder
        _, vector, count, keywords = self._function.args
        results = call.build.abi.results
        record = self._scratch(ctypes.sizeof(guard.Record) // 8)
        frame = self._scratch(sum(3 + 2 * len(each.shape or ()) for each in (*call.signature.parameters, *results)))
        self._require_equal(count, len(arguments))
        self._check_keywords(keywords, out is not None)
        thread = self._call("mlirlab_thread", _I64)
        self._require(b.icmp_unsigned("!=", thread, _I64(0)))

        shape: list[Any]
        fields, shapes, spans = [], [], {}
        fixed = call.build.variant.shapes or [None] * len(arguments)
        for position, (buffer, example) in enumerate(zip(call.arguments, arguments, strict=True)):
            value, parameter = self._load(vector, 8 * position), buffer.parameter
            if parameter.kind == "scalar":
                data, shape = self._unbox(value, parameter, type(example)), []
            else:
                data, shape = self._array(value, example, fixed[position] or parameter.shape or (), parameter.written)
                spans[position] = data, self._bytes(parameter, shape), parameter.written
            shapes.append(shape)
            fields += self._descriptor(data, shape)
        sizes = [[_I64(n) if isinstance(n, int) else shapes[n[0]][n[1]] for n in each.sizes or ()] for each in results]
        for result, shape in zip(results, sizes, strict=True):
            self._require_small(result, shape)
        if out is not None:
            given = self._load(vector, 8 * len(arguments))
            data, _ = self._array(given, out, sizes[0], written=True)
            spans[len(arguments)] = data, self._bytes(results[0], sizes[0]), True
        self._check_overlaps(spans, shapes, dict(call.build.variant.same))

        made: list[Any] = []
        for declared, result, shape in zip(call.signature.results, results, sizes, strict=True):
            if declared.kind == "scalar":
                made.append(self._scratch(1))
                fields += self._descriptor(made[-1], [])
                continue
            if out is not None:
                self._call("Py_IncRef", _VOID, given)
            made.append(given if out is not None else self._new_array(result, shape, self._arrays(call, made)))
            fields += self._descriptor(self._load(made[-1], _DATA), shape)
        for position, field in enumerate(fields):
            self._store(frame, 8 * position, field)

        settings, entry = _I64(ctypes.addressof(self._settings)), _I64(call.build.program.entry)
        status = self._call("mlirlab_run", _I64, thread, record, settings, entry, frame)
        self._call("mlirlab_release", _VOID, record)
        with b.if_then(b.icmp_unsigned("!=", status, _I64(0)), likely=False):
            with b.if_then(b.icmp_unsigned("==", status, _I64(1))):
                boxed = self._call("PyLong_FromLongLong", _I64, record)
                self._call("PyObject_CallOneArg", _I64, self._object(fail), boxed)
                self._call("Py_DecRef", _VOID, boxed)
            self._give_up(self._arrays(call, made))
        declared_results = call.signature.results
        b.ret(self._package([self._box(each, value) for each, value in zip(declared_results, made, strict=True)]))

        b.position_at_end(self._decline)
        b.ret(self._call("PyObject_Vectorcall", _I64, *self._function.args))

    @staticmethod
    def _arrays(call: Call, made: list[Any]) -> list[Any]:
        return [value for value, result in zip(made, call.signature.results, strict=False) if result.kind != "scalar"]

    def _check_keywords(self, keywords: Any, with_out: bool) -> None:
        self._require(self._builder.icmp_unsigned("!=" if with_out else "==", keywords, _I64(0)))
        if with_out:
            self._require_equal(self._load(keywords, _TUPLE_SIZE), 1)
            self._require_equal(self._load(keywords, _TUPLE_ITEMS), self._object(sys.intern("out")))

    def _array(self, value: Any, example: layout.Array, sizes: Sequence[Any], written: bool) -> tuple[Any, list[Any]]:
        b = self._builder
        self._require_equal(self._load(value, _TYPE), self._object(np.ndarray))
        self._require_equal(self._load(value, _RANK, _I32), len(sizes))
        dtype = self._load(value, _DTYPE)
        self._require_equal(self._load(dtype, _TYPE_NUMBER, _I32), example.dtype.num)
        self._require(b.icmp_unsigned("!=", self._load(dtype, _BYTE_ORDER, _I8), _I8(ord(">"))))
        flags = _CONTIGUOUS | _ALIGNED | (_WRITEABLE if written else 0)
        self._require_equal(b.and_(self._load(value, _FLAGS, _I32), _I32(flags)), flags)
        shape = [self._load(self._load(value, _SHAPE), 8 * dimension) for dimension in range(len(sizes))]
        for actual, size in zip(shape, sizes, strict=True):
            if size is not None:
                self._require_equal(actual, size)
        return self._load(value, _DATA), shape

    def _unbox(self, value: Any, parameter: Parameter, kind: type) -> Any:
        """The address of a cell that holds the Python number `value`."""
        b, cell, wanted = self._builder, self._scratch(1), _SCALARS[parameter.dtype]
        self._require_equal(self._load(value, _TYPE), self._object(kind))
        if kind is float:
            number = self._call("PyFloat_AsDouble", _DOUBLE, value)
        else:
            number = self._call("PyLong_AsLongLongAndOverflow", _I64, value, cell)
            self._require_equal(self._load(cell, 0, _I32), 0)
        if parameter.bits:
            allowed = values.integer_range(parameter)
            self._require(b.icmp_signed(">=", number, _I64(allowed.start)))
            self._require(b.icmp_signed("<=", number, _I64(min(allowed.stop, 2**63) - 1)))
            self._store(cell, 0, b.trunc(number, wanted))
        else:
            self._store(cell, 0, b.fptrunc(number if kind is float else b.sitofp(number, _DOUBLE), wanted))
        return cell

    def _box(self, result: Parameter, value: Any) -> Any:
        if result.kind != "scalar":
            return value
        number = self._load(value, 0, _SCALARS[result.dtype])
        if result.bits:
            return self._call("PyLong_FromLongLong", _I64, self._builder.sext(number, _I64))
        return self._call("PyFloat_FromDouble", _I64, self._builder.fpext(number, _DOUBLE))

    def _package(self, objects: list[Any]) -> Any:
        if len(objects) == 1:
            return objects[0]
        if not objects:
            self._call("Py_IncRef", _VOID, self._object(None))
            return self._object(None)
        packed = self._call("PyTuple_New", _I64, _I64(len(objects)))
        for position, value in enumerate(objects):
            self._call("PyTuple_SetItem", _I32, packed, _I64(position), value)
        return packed

    def _check_overlaps(self, spans: dict[int, tuple[Any, Any, bool]], shapes: list[Any], same: dict[int, int]) -> None:
        b = self._builder
        written = {same.get(position, position) for position, span in spans.items() if span[2]}
        for position, first in same.items():
            for mine, theirs in zip(
                [spans[position][0], *shapes[position]], [spans[first][0], *shapes[first]], strict=True
            ):
                self._require_equal(mine, theirs)
        for first, second in itertools.combinations(spans.keys() - same.keys(), 2):
            if written & {first, second}:
                (start, size, _), (other, other_size, _) = spans[first], spans[second]
                before = b.icmp_unsigned("<=", b.add(start, size), other)
                self._require(b.or_(before, b.icmp_unsigned("<=", b.add(other, other_size), start)))

    def _require_small(self, result: Parameter, shape: list[Any]) -> None:
        b, size = self._builder, _DOUBLE(layout.element(result).size)
        for each in shape:
            size = b.fmul(size, b.sitofp(each, _DOUBLE))
        self._require(b.fcmp_ordered("<=", size, _DOUBLE(limits.CALL_MEMORY_BYTES)))

    def _new_array(self, result: Parameter, shape: list[Any], earlier: list[Any]) -> Any:
        b, sizes, dtype = self._builder, self._scratch(len(shape)), self._object(layout.dtype_named(result.dtype))
        for position, size in enumerate(shape):
            self._store(sizes, 8 * position, size)
        self._call("Py_IncRef", _VOID, dtype)
        operands = [self._object(np.ndarray), dtype, _I32(len(shape)), sizes, _I64(0), _I64(0), _I32(0), _I64(0)]
        array = self._call("PyArray_NewFromDescr", _I64, *operands)
        with b.if_then(b.icmp_unsigned("==", array, _I64(0)), likely=False):
            self._give_up(earlier)
        return array

    def _give_up(self, owned: list[Any]) -> None:
        for value in owned:
            self._call("Py_DecRef", _VOID, value)
        self._builder.ret(_I64(0))

    def _descriptor(self, data: Any, shape: list[Any]) -> list[Any]:
        strides = list(itertools.accumulate(reversed(shape[1:]), self._builder.mul, initial=_I64(1))) if shape else []
        return [data, data, _I64(0), *shape, *reversed(strides)]

    def _bytes(self, parameter: Parameter, shape: list[Any]) -> Any:
        return functools.reduce(self._builder.mul, shape, _I64(layout.element(parameter).size))

    def _object(self, value: object) -> Any:
        self.referenced.append(value)
        return _I64(id(value))

    def _scratch(self, slots: int) -> Any:
        with self._builder.goto_entry_block():
            memory = self._builder.alloca(ir.ArrayType(_I64, max(slots, 1)))
            memory.align = 16
            return self._builder.ptrtoint(memory, _I64)

    def _load(self, base: Any, offset: int, kind: Any = _I64) -> Any:
        return self._builder.load(self._builder.inttoptr(self._builder.add(base, _I64(offset)), _POINTER), typ=kind)

    def _store(self, base: Any, offset: int, value: Any) -> None:
        self._builder.store(value, self._builder.inttoptr(self._builder.add(base, _I64(offset)), _POINTER))

    def _require(self, condition: Any) -> None:
        following = self._function.append_basic_block()
        self._builder.cbranch(condition, following, self._decline).set_weights([1000, 1])
        self._builder.position_at_end(following)

    def _require_equal(self, value: Any, wanted: Any) -> None:
        self._require(
            self._builder.icmp_unsigned("==", value, value.type(wanted) if isinstance(wanted, int) else wanted)
        )

    def _call(self, name: str, result: Any, *operands: Any) -> Any:
        if name not in self.module.globals:
            ir.Function(self.module, ir.FunctionType(result, [each.type for each in operands]), name)
        return self._builder.call(self.module.globals[name], operands)
