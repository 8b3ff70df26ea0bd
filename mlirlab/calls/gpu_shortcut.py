"""The native front door on a GPU target. It also takes device arrays, ours and those of CuPy and torch."""

from __future__ import annotations

import ctypes
import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..backends import device_array
from ..backends.device_array import DeviceArray, Outline
from ..backends.host import program as host
from ..backends.host.operands import read
from ..compiler.signature import Parameter
from ..errors import RunError
from . import layout
from .gpu_call import ALIGNMENT, GpuCall
from .native_code import I64, VOID
from .shortcut import Generator, Span


def _slot(name: str) -> int:
    """Where a `DeviceArray` holds an attribute."""
    probe, words = object.__new__(DeviceArray), DeviceArray.__basicsize__ // 8
    setattr(probe, name, name)
    return 8 * read(id(probe), words).index(id(name))


class GpuGenerator(Generator):
    call: GpuCall

    def covers(self) -> bool:
        """Stand-ins for device memory that the host touches are Python's business."""
        made = self.call.on_device if self.out is None else device_array.is_on_gpu(self.out)
        on_device = [isinstance(each.array, DeviceArray) for each in self.call.arguments]
        on_device += [made and each.kind != "scalar" for each in self.call.signature.results]
        return super().covers() and self.call.build.gpu.device_only.issuperset(np.flatnonzero(on_device).tolist())

    def _reads(self, value: Any) -> bool:
        known = type(value) is DeviceArray or (device_array.is_on_gpu(value) and _recogniser(value) is not None)
        return bool(device_array.adopt(value).flags.c_contiguous) if known else super()._reads(value)

    def _numpy_object(self, value: Any, example: Any) -> tuple[Any, layout.Array]:
        if type(example) is np.ndarray:
            return super()._numpy_object(value, example)
        self._require_type(value, type(example))
        if type(example) is not DeviceArray:
            value = self._call("PyObject_CallOneArg", I64, self._object(_recogniser(example)), value)
            self._give_up_if_null(value, [])
            self._call("Py_DecRef", VOID, value)  # The recogniser keeps it.
            self._require_type(value, DeviceArray)
        self._require_equal(self._load(value, _slot("device")), self._object(self.call.build.gpu.device))
        self._require_equal(self._load(value, _slot("stream")), self._object(0))
        outline = self._load(value, _slot("outline"))
        self._require_type(outline, Outline)
        if not self.call.build.variant.unaligned or example is self.out:
            self._require_equal(self._builder.and_(self._data(outline), I64(ALIGNMENT - 1)), 0)
        return outline, device_array.adopt(example).outline

    def _check_overlaps(self, spans: dict[int, Span], shapes: list[Any]) -> None:
        """Host arrays that overlap share one copy on the device, where only one of them is sure to be aligned."""
        super()._check_overlaps(spans, shapes)
        b, given = self._builder, [*self.arguments, self.out]
        on_host = [span for position, span in spans.items() if type(given[position]) is np.ndarray]
        for first, second in itertools.combinations(() if self.call.build.variant.unaligned else on_host, 2):
            in_step = b.icmp_unsigned("==", b.and_(b.sub(first.start, second.start), I64(ALIGNMENT - 1)), I64(0))
            self._require(b.or_(in_step, self._apart(first, second)))

    def _new_array(self, result: Parameter, shape: Sequence[Any]) -> Any:
        if not self.call.on_device:
            return super()._new_array(result, shape)
        new = functools.partial(DeviceArray.empty, self.call.build.gpu.device, dtype=layout.dtype_named(result.dtype))
        sizes = self._tuple([self._call("PyLong_FromLongLong", I64, size) for size in shape])
        array = self._call("PyObject_CallOneArg", I64, self._object(new), sizes)
        self._call("Py_DecRef", VOID, sizes)
        return array

    def _new_data(self, array: Any) -> Any:
        return self._data(self._load(array, _slot("outline")) if self.call.on_device else array)

    def _new_record(self, frame: Any) -> Any:
        program, self._state = self.call.build.gpu, self._scratch(ctypes.sizeof(host.Record) // 8)
        for position, field in enumerate([I64(ctypes.addressof(program.direct)), self._object(program), frame, I64(0)]):
            self._store(self._state, 8 * position, field)
        return self._builder.add(self._state, I64(host.Record.call.offset))

    def _finish(self, status: Any) -> Any:
        b, outcome = self._builder, self._scratch(1)
        self._store(outcome, 0, status)
        with b.if_then(b.icmp_unsigned("!=", self._load(self._state, host.State.has_session.offset), I64(0))):
            # An interrupt has set an exception already, which must be put aside while Python runs.
            pending = self._scratch(3)
            parts = [b.add(pending, I64(8 * n)) for n in range(3)]
            self._call("PyErr_Fetch", VOID, *parts)
            none = self._call_with_number(functools.partial(_finish, self.call.build.module.source), self._state)
            self._call("Py_DecRef", VOID, none)
            with b.if_else(b.icmp_unsigned("==", none, I64(0))) as (raised, returned):
                with raised:
                    self._store(outcome, 0, I64(2))
                    for part in parts:
                        self._call("Py_DecRef", VOID, self._load(part, 0))
                with returned:
                    self._call("PyErr_Restore", VOID, *(self._load(part, 0) for part in parts))
        return self._load(outcome, 0)


def _finish(source: Any, state: int) -> None:
    try:
        host.finish(state)
    except RunError as error:
        raise error.quoting(source).with_traceback(None) from None


def _recogniser(value: Any) -> Any:
    from ..backends.cuda import exchange

    return exchange.recogniser(type(value))
