"""The device. An address is the number of a buffer, followed by a position in it."""

from __future__ import annotations

import ctypes
import functools
import itertools
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ...errors import RunError
from ..device import Device, Kernels
from ..pool import Pool
from .protocol import STAGING_BYTES, Adapter, Range
from .remote import Remote
from .shaders import Shaders

if TYPE_CHECKING:
    from ...compiler.snapshot import Outcome
    from ...options import Options

_POSITION_BITS, _NUMBERS = 34, 2**20


class _Pool(Pool):
    def __init__(self, gpu: Gpu) -> None:
        super().__init__(gpu)
        self._gpu = gpu

    def take(self, size: int) -> int:
        """Blocks that were lost with the driver's process must not be handed out again."""
        address = super().take(size)
        if self._gpu.holds(address):
            return address
        self.give(address)
        self.trim()
        return super().take(size)


class Gpu(Device):
    target = "vulkan"

    def __init__(self) -> None:
        self.lock = threading.RLock()
        """Held for each request, and for each run of requests that share the staging memory."""
        self._sizes: dict[int, int] = {}
        self._taken: set[int] = set()
        """The numbers in `_sizes`, and those of lost buffers that something may still refer to."""
        self._last = 0
        self._start()

    def _start(self) -> None:
        self._sizes.clear()
        self.remote = Remote()
        try:
            self.adapter: Adapter = self.remote.call("open")
        except BaseException:
            self.remote.close()
            raise
        self.name = self.adapter.name

    @functools.cached_property
    def pool(self) -> Pool:
        return _Pool(self)

    def request(self, name: str, *arguments: object) -> Any:
        with self.lock:
            if not self.remote.is_alive:
                self._start()
            return self.remote.call(name, *arguments)

    def holds(self, address: int) -> bool:
        return self.remote.is_alive and address >> _POSITION_BITS in self._sizes

    def range(self, address: int, size: int) -> Range:
        number, start = divmod(address, 1 << _POSITION_BITS)
        if not self.holds(address):
            raise RunError("This device memory is gone: it was freed, or lost when the Vulkan driver was stopped")
        if start + size > self._sizes[number]:
            raise RunError("This memref reaches beyond the device memory that it lies in")
        return Range(number, start, size)

    def allocate(self, size: int) -> int:
        limit = min(self.adapter.limits["max-buffer-size"], 1 << _POSITION_BITS)
        if size > limit:
            raise RunError(f"Cannot allocate {size} bytes: a buffer on {self.name} holds at most {limit}")
        with self.lock:
            candidates = (each % (_NUMBERS - 1) + 1 for each in range(self._last, self._last + _NUMBERS))
            self._last = number = next(itertools.filterfalse(self._taken.__contains__, candidates))
            self.request("allocate", number, size)
            self._sizes[number] = size
            self._taken.add(number)
        return number << _POSITION_BITS

    def free(self, address: int) -> None:
        with self.lock:
            self._taken.remove(number := address >> _POSITION_BITS)
            if self.holds(address):
                del self._sizes[number]
                self.request("free", number)

    def _pieces(self, address: int, size: int) -> Iterator[tuple[int, Range]]:
        for done in range(0, size, STAGING_BYTES):
            yield done, self.range(address + done, min(size - done, STAGING_BYTES))

    def upload(self, address: int, host: int, size: int) -> None:
        with self.lock:
            for done, part in self._pieces(address, size):
                ctypes.memmove(self.remote.staging, host + done, part.size)
                self.request("upload", part)

    def download(self, host: int, address: int, size: int) -> None:
        with self.lock:
            for done, part in self._pieces(address, size):
                self.request("download", part)
                ctypes.memmove(host + done, self.remote.staging, part.size)

    def copy(self, address: int, source: int, size: int) -> None:
        with self.lock:
            for done, part in self._pieces(address, size):
                self.request("copy", part, self.range(source + done, part.size))

    def load(self, lowered: Outcome, options: Options) -> Kernels:
        return Shaders(self, lowered.snapshot)

    def synchronize(self) -> None:
        self.request("synchronize")
