"""The host's share of a GPU call, beside CuPy and torch: the first call, a launch, and numpy there and back."""

import importlib.util
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import mlirlab
from mlirlab import backends

CHAIN = """
#each = affine_map<(i) -> (i)>
func.func @f(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %a, %c0 : tensor<?xf32>
  %empty = tensor.empty(%n) : tensor<?xf32>
  %r = linalg.generic {indexing_maps = [#each, #each, #each], iterator_types = ["parallel"]}
      ins(%a, %b : tensor<?xf32>, tensor<?xf32>) outs(%empty : tensor<?xf32>) {
  ^bb0(%x: f32, %y: f32, %unused: f32):
    %z = arith.OPERATION %x, %y : f32
    linalg.yield %z : f32
  } -> tensor<?xf32>
  return %r : tensor<?xf32>
}"""
BY_HAND = """
func.func @f(%a: memref<?xf32>, %b: memref<?xf32>, %c: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %threads = arith.constant 256 : index
  %n = memref.dim %a, %c0 : memref<?xf32>
  %blocks = arith.ceildivui %n, %threads : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %blocks, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {
    %i = gpu.global_id x
    %inside = arith.cmpi ult, %i, %n : index
    scf.if %inside {
      %x = memref.load %a[%i] : memref<?xf32>
      %y = memref.load %b[%i] : memref<?xf32>
      %z = arith.addf %x, %y : f32
      memref.store %z, %c[%i] : memref<?xf32>
    }
    gpu.terminator
  }
  return
}"""
RAW = """extern "C" __global__ void add(const float* a, const float* b, float* c, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[i] + b[i];
}"""


def compiled(text: str) -> Any:
    return mlirlab.from_mlir(text, target="cuda")["f"]


def seconds(call: Callable[[], object], repeats: int, samples: int = 7) -> float:
    """The median time of one call, with the GPU's queue drained at the end of each sample."""
    import cupy

    def sample() -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        cupy.cuda.runtime.deviceSynchronize()
        return (time.perf_counter() - start) / repeats

    return statistics.median(sample() for _ in range(samples))


def report(case: str, ours: float, peer: str, theirs: float) -> None:
    print(
        f"{case:<52} {ours * 1e6:>11.1f} µs   {peer:<14} {theirs * 1e6:>11.1f} µs   {theirs / ours:6.2f}x", flush=True
    )


def first_call() -> None:
    """`%load_ext` starts mlirlab's compiler ahead of the first cell; a script's first call pays for that too."""
    import torch

    x = torch.ones(2**20, device="cuda")
    theirs = seconds(lambda: torch.compile(lambda a, b: a * b)(x, x), 1, 1)
    report("first call, starting the compiler", first(x, "mulf"), "torch.compile", theirs)
    ours = first(x, "subf")
    report("first call, compiler running", ours, "torch.compile", theirs)
    again = seconds(lambda: torch.compile(lambda a, b: a - b)(x, x), 1, 1)
    report("the same, beside torch's second function", ours, "torch.compile", again)


def first(x: Any, operation: str) -> float:
    return seconds(lambda: compiled(CHAIN.replace("OPERATION", operation))(x, x), 1, 1)


def launch() -> None:
    import cupy
    import torch

    values = np.ones(1024, np.float32)
    raw, size = cupy.RawKernel(RAW, "add"), np.int32(values.size)
    p, q, r = (cupy.asarray(values) for _ in range(3))
    peer = seconds(lambda: raw((4,), (256,), (p, q, r, size)), 5000)
    mapped, by_hand = compiled(CHAIN.replace("OPERATION", "addf")), compiled(BY_HAND)

    def rows(kind: str, a: Any, b: Any, c: Any) -> None:
        report(f"launch, {kind}, hand-written", seconds(lambda: by_hand(a, b, c), 5000), "RawKernel", peer)
        report(f"launch, {kind}, linalg with out=", seconds(lambda: mapped(a, b, out=c), 5000), "RawKernel", peer)
        report(f"launch, {kind}, linalg with a new result", seconds(lambda: mapped(a, b), 5000), "RawKernel", peer)

    rows("to_device", *(mlirlab.to_device(values, "cuda") for _ in range(3)))
    rows("CuPy", p, q, r)
    rows("torch", *(torch.tensor(values, device="cuda") for _ in range(3)))


def there_and_back(count: int, repeats: int) -> None:
    import cupy

    f, (a, b) = compiled(CHAIN.replace("OPERATION", "addf")), np.random.default_rng(0).random((2, count), np.float32)
    np.testing.assert_array_equal(f(a, b), a + b)
    theirs = seconds(lambda: (cupy.asarray(a) + cupy.asarray(b)).get(), repeats)
    report(f"from numpy and back, {count:,} floats", seconds(lambda: f(a, b), repeats), "CuPy", theirs)


def main() -> None:
    absent = [f"{name} is not installed" for name in ("cupy", "torch") if not importlib.util.find_spec(name)]
    if reason := backends.named("cuda").missing() or ", ".join(absent):
        print(f"Skipped: {reason}.")
        return
    first_call()
    launch()
    for count, repeats in ((1024, 500), (100_000, 100), (10**6, 20), (2**22, 5), (2**26, 1)):
        there_and_back(count, repeats)
    print("on", backends.device_of("cuda").name)


if __name__ == "__main__":
    main()
