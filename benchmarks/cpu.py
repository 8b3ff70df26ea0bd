"""Optimised code against numpy, jax.jit and numba: their time over ours. Everyone allocates the result.

`python benchmarks/cpu.py WORD...` runs only the cases whose names have one of the words.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import jax
import jax.numpy as jnp
import numba
import numpy as np

import mlirlab

MODULE = mlirlab.load(Path(__file__).with_suffix(".mlir"))
ROUNDS, ROUND_SECONDS = 3, 0.15
SETTLE_SECONDS = 0.15
"""Idle threads spin for a while, which would slow whoever is timed next."""


@dataclass
class Case:
    kernel: str
    shapes: list[tuple[int, ...]]
    peer: Callable
    """The same, as a function of `numpy` or `jax.numpy` and the arrays."""
    loops: Callable | None = None
    """The same for numba, where it has more to offer than a call to BLAS."""

    @property
    def name(self):
        return f"{self.kernel} " + ", ".join(
            dict.fromkeys("x".join(map(str, each)) for each in self.shapes[:2] if each)
        )

    @property
    def in_place(self):
        return self.kernel.startswith("matmul_")

    def arrays(self):
        random = np.random.default_rng(0)
        return [random.uniform(-1, 1, shape).astype("f8" if self.in_place else "f4") for shape in self.shapes]

    def ours(self):
        function = MODULE[self.kernel]

        def into_zeros(a, b):
            function(a, b, result := np.zeros((len(a), b.shape[1])))
            return result

        return into_zeros if self.in_place else function


def matmul(m, k, n, kernel="matmul"):
    return Case(kernel, [(m, k), (k, n)], lambda xp, a, b: a @ b)


def layer(m, k, n):
    return Case(
        "layer", [(m, k), (k, n), (n,)], lambda xp, x, w, b: xp.tanh(x @ w + b), lambda x, w, b: np.tanh(x @ w + b)
    )


def chain(size):
    def formula(a, b, c, d, e):
        return a * b + c * d - e

    return Case("chain", [(size,)] * 5, lambda xp, *arrays: formula(*arrays), formula)


def softmax(m, n):
    def whole(xp, x):
        e = xp.exp(x - x.max(axis=1, keepdims=True))
        return e / e.sum(axis=1, keepdims=True)

    def by_rows(x):
        y = np.empty_like(x)
        for row in range(len(x)):
            e = np.exp(x[row] - x[row].max())
            y[row] = e / e.sum()
        return y

    return Case("softmax", [(m, n)], whole, by_rows)


def convolve(xp, x, filters, y):
    """NHWC images and HWCF filters."""
    if xp is jnp:
        return y + jax.lax.conv_general_dilated(x, filters, (1, 1), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC"))
    windows = np.lib.stride_tricks.sliding_window_view(x, filters.shape[:2], (1, 2))
    return y + np.tensordot(windows, filters, ((4, 5, 3), (0, 1, 2)))


def convolve_nchw(xp, x, filters, y):
    return convolve(xp, x.transpose(0, 2, 3, 1), filters.transpose(2, 3, 1, 0), 0).transpose(0, 3, 1, 2) + y


HEADLINE = [matmul(1024, 1024, 1024), layer(256, 784, 256), chain(4096), chain(2**22), softmax(1024, 1024)]
SECTIONS = {
    "headline": HEADLINE,
    "f64, on dynamic memrefs and as affine loops": [
        matmul(*size, kernel)
        for kernel in ("matmul_memrefs", "matmul_loops")
        for size in ((1024,) * 3, (300, 500, 200))
    ],
    "skinny": [matmul(1, 1024, 1024), matmul(256, 8192, 256), matmul(1024, 1024, 8)],
    "other shapes": [
        *(matmul(*size) for size in ((64,) * 3, (256,) * 3, (500, 333, 777), (2048, 32, 2048))),
        *(layer(*size) for size in ((32, 1024, 1000), (1000, 100, 10), (512, 512, 512))),
        *(chain(100_003), softmax(64, 50_257), softmax(20_000, 10)),
    ],
    "other ops": [
        Case("left_transposed", [(1024, 1024)] * 3, lambda xp, a, b, c: a.T @ b + c),
        Case("right_transposed", [(1024, 1024)] * 3, lambda xp, a, b, c: a @ b.T + c),
        Case("batched", [(64, 128, 64), (64, 64, 128), (64, 128, 128)], lambda xp, a, b, c: a @ b + c),
        Case("matvec", [(2048, 2048), (2048,), (2048,)], lambda xp, a, x, y: a @ x + y),
        Case("conv_nhwc", [(8, 58, 58, 64), (3, 3, 64, 64), (8, 56, 56, 64)], convolve),
        Case("conv_nchw", [(8, 64, 58, 58), (64, 64, 3, 3), (8, 64, 56, 56)], convolve_nchw),
        Case("sum_columns", [(2048, 2048), (2048,)], lambda xp, x, start: x.sum(axis=0) + start),
        Case("sum_rows", [(2048, 2048), (2048,)], lambda xp, x, start: x.sum(axis=1) + start),
        Case("sum_all", [(2048, 2048), ()], lambda xp, x, start: x.sum() + start),
        Case("transposed_product", [(1000, 1500)] * 2, lambda xp, a, b: (a.T * b.T).copy()),
    ],
}


def median_seconds(*calls):
    """For each, the median time of a call in its best round. They take turns, so that all meet the same noise."""
    best = [float("inf")] * len(calls)
    for _ in range(ROUNDS):
        for number, call in enumerate(calls):
            time.sleep(SETTLE_SECONDS)
            times, end = [], time.perf_counter() + ROUND_SECONDS
            while len(times) < 5 or time.perf_counter() < end:
                start = time.perf_counter()
                call()
                times.append(time.perf_counter() - start)
            best[number] = min(best[number], statistics.median(times))
    return best


def measure(case):
    """Our time, and each peer's over it."""
    arrays, ours = case.arrays(), case.ours()
    expected = case.peer(np, *arrays)
    np.testing.assert_allclose(ours(*arrays), expected, atol=1e-4 * max(1, np.abs(expected).max()))
    with jax.enable_x64(case.in_place):
        jitted, on_device = jax.jit(lambda *each: case.peer(jnp, *each)), [jnp.asarray(each) for each in arrays]
        peers = {"numpy": lambda: case.peer(np, *arrays), "jax": lambda: jitted(*on_device).block_until_ready()}
        if case.loops:
            compiled = numba.njit(case.loops)
            peers["numba"] = lambda: compiled(*arrays)
        seconds, *theirs = median_seconds(lambda: ours(*arrays), *peers.values())
    return seconds, {name: each / seconds for name, each in zip(peers, theirs, strict=True)}


def two_threads_over_one():
    case, everywhere = HEADLINE[0], os.sched_getaffinity(0)
    arrays, function = case.arrays(), case.ours()

    def on(count):
        os.sched_setaffinity(0, sorted(everywhere)[:count])
        function(*arrays)

    one, two = median_seconds(lambda: on(1), lambda: on(2))
    os.sched_setaffinity(0, everywhere)
    return one / two


def row(name, seconds, ratios):
    figures = "".join(f"{ratios[peer]:8.2f}x" if peer in ratios else " " * 9 for peer in ("numpy", "jax", "numba"))
    print(f"  {name:52}{f'{seconds * 1e6:11,.1f}' if seconds else '':11}{figures}", flush=True)


def main(*words):
    print(f"{'':54}{'ours, µs':>11}{'numpy':>9}{'jax':>9}{'numba':>9}")
    for title, cases in SECTIONS.items():
        chosen = [case for case in cases if not words or any(word in f"{title} {case.name}" for word in words)]
        results = []
        if chosen:
            print(title)
        for case in chosen:
            seconds, ratios = measure(case)
            row(case.name, seconds, ratios)
            results.append(ratios)
        if chosen == HEADLINE:
            for label, summary in (("geometric mean", statistics.geometric_mean), ("worst", min)):
                row(label, None, {peer: summary(each[peer] for each in results) for peer in ("numpy", "jax")})
    if (not words or "threads" in words) and hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) > 1:
        print(f"two threads against one, {HEADLINE[0].name}: {two_threads_over_one():.2f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
