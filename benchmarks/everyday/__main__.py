"""Times everyday JAX programs through `from_jax` against `jax.jit`. A ratio is JAX's time over ours.

Both sides have their arguments in place, allocate their results and take turns. Each result is checked against JAX's.
"""

import argparse
import importlib
import os
import statistics
import sys
import time

FIELDS = (
    "vision",
    "language",
    "training",
    "statistics",
    "physics",
    "finance",
    "graphs",
    "routines",
    "products",
    "later",
    "large",
    "untuned",
)
ROW = 10
SETTLE_SECONDS = 0.03
"""Idle threads spin for a while, which would slow whoever is timed next."""


def parse():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.everyday", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the programs with one of these in their name or field")
    parser.add_argument("--avx2", action="store_true", help="limit both compilers to AVX2")
    parser.add_argument("--target", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--first-call", action="store_true", help="time from the function to its first result")
    parser.add_argument("--one-core", action="store_true", help="on a busy machine: one core, CPU time, few calls")
    return parser.parse_args()


def configure(flags):
    """This comes before JAX is imported."""
    os.environ["JAX_PLATFORMS"] = flags.target
    os.environ["JAX_DEFAULT_MATMUL_PRECISION"] = "highest"
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    if flags.avx2:
        os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + " --xla_cpu_max_isa=AVX2"
        os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
    if flags.one_core:
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [cores[os.getpid() % len(cores)]])


def median_seconds(call, clock, seconds):
    times, end = [], clock() + seconds
    while len(times) < 3 or clock() < end:
        start = clock()
        call()
        times.append(clock() - start)
    return statistics.median(times)


def steady_seconds(calls, flags):
    """For each call, the best of a few rounds' medians."""
    clock, rounds, seconds = (time.process_time, 2, 0.01) if flags.one_core else (time.perf_counter, 3, 0.08)
    times = [[] for _ in calls]
    for _ in range(rounds):
        for call, found in zip(calls, times, strict=True):
            time.sleep(0 if flags.one_core else SETTLE_SECONDS)
            found.append(median_seconds(call, clock, seconds))
    return [min(found) for found in times]


def measure(program, flags):
    """JAX's seconds and ours."""
    import jax
    import numpy as np

    import mlirlab

    options = {"target": flags.target, "cpu": "x86-64-v3"} if flags.avx2 else {"target": flags.target}
    arguments = program.arguments()
    theirs = jax.block_until_ready(jax.device_put(arguments))
    on_host = flags.target == "cpu"
    ours = arguments if on_host else jax.tree.map(lambda each: mlirlab.to_device(each, flags.target), arguments)

    start = time.perf_counter()
    jitted = jax.jit(lambda *arguments: program.function(*arguments))
    expected = jax.block_until_ready(jitted(*theirs))
    middle = time.perf_counter()
    function = mlirlab.from_jax(program.function, *arguments, **options)["main"]
    result = jax.tree.map(lambda each: each if isinstance(each, np.ndarray) else each.numpy(), function(*ours))
    end = time.perf_counter()

    for found, wanted in zip(jax.tree.leaves(result), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=2e-4 * np.abs(wanted).max())
    if flags.first_call:
        return middle - start, end - middle
    if on_host:
        return steady_seconds([lambda: jax.block_until_ready(jitted(*theirs)), lambda: function(*ours)], flags)

    # Launches do not wait, so each side makes a row of calls and then waits for the last.
    def their_row():
        jax.block_until_ready([jitted(*theirs) for _ in range(ROW)])

    def our_row():
        for _ in range(ROW):
            function(*ours)
        marker.numpy()

    marker = mlirlab.to_device(np.zeros(1, "f4"), flags.target)
    return [each / ROW for each in steady_seconds([their_row, our_row], flags)]


def summary(title, ratios):
    worst = min(ratios, key=ratios.get)
    mean = statistics.geometric_mean(ratios.values())
    return f"{title}, {len(ratios)} programs: geometric mean {mean:.2f}x, worst {ratios[worst]:.2f}x ({worst})"


def main():
    flags = parse()
    configure(flags)
    for field in FIELDS:
        importlib.import_module(f"{__package__}.{field}")
    from .program import PROGRAMS, Program, normal

    chosen = [each for each in PROGRAMS if any(word in f"{each.field} {each.name}" for word in flags.words or [""])]
    if flags.first_call:
        measure(Program(lambda x: (x @ x).sum(0), (normal(99, 99),)), flags)  # This starts both compilers.
    print("| field | program | `jax.jit`, ms | mlirlab, ms | ratio |\n| --- | --- | --- | --- | --- |")
    ratios = {}
    for program in chosen:
        try:
            theirs, ours = measure(program, flags)
        except Exception as error:
            print(f"| {program.field} | {program.name} | failed: {' '.join(str(error).split())[:300]} | | |")
            continue
        ratios[program.name] = ratio = theirs / ours
        print(
            f"| {program.field} | {program.name} | {theirs * 1e3:.3f} | {ours * 1e3:.3f} | {ratio:.2f}x |", flush=True
        )
    if ratios:
        untuned = {each.name for each in chosen if each.field == "untuned"} & ratios.keys()
        print("\n" + summary("All", ratios))
        if untuned and len(untuned) < len(ratios):
            print(summary("Untuned", {name: ratios[name] for name in untuned}))
    if len(ratios) < len(chosen):
        sys.exit(f"{len(chosen) - len(ratios)} of {len(chosen)} programs failed.")


main()
