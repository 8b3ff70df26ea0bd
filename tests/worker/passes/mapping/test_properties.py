"""Programs of each form against numpy, on sizes around the edges of vectors, teams and tiles."""

import itertools
import random
import re

import numpy as np
import pytest

import mlirlab
from mlirlab.backends import cuda
from tests.worker.passes.mapping.programs import Program

SIZES = (1, 2, 3, 8, 12, 17, 32, 33, 64, 100)


def shuffled(rng, axes):
    return "".join(rng.sample(axes, len(axes)))


def subset(rng, axes):
    return shuffled(rng, [axis for axis in axes if rng.random() < 0.6])


def drawn(seed, axes, sizes=SIZES):
    rng = random.Random(seed)
    dynamic = subset(rng, axes) if seed % 3 == 0 else ""
    return rng, Program({axis: rng.choice(sizes) for axis in axes}, dynamic, seed)


@pytest.mark.parametrize("seed", range(8))
def test_elementwise_chains(target, launches, seed):
    axes = "abc"[: 1 + seed % 3]
    rng, program = drawn(seed, axes)
    value = program.argument(shuffled(rng, axes))
    for _ in range(3):
        other = program.argument(rng.choice([axes, subset(rng, axes)]))
        value = program.map(rng.choice(["arith.addf", "arith.mulf", "arith.maximumf"]), axes, value, other)
    assert launches(program.check(program.map("math.tanh", axes, value), target=target)) == 1


@pytest.mark.parametrize("seed", range(10))
def test_reductions_over_any_axes(target, seed):
    rng, program = drawn(seed, "abc")
    element, op = rng.choice(
        [("f32", "arith.addf"), ("f32", "arith.maximumf"), ("i32", "arith.addi"), ("i32", "arith.minsi")]
    )
    source, kept = program.argument("abc", element), subset(rng, "abc")[:2]
    initial = program.argument(kept, element) if seed % 2 else 3
    program.check(program.reduce(op, kept, source, initial), target=target, opt=2 if seed else 0)


@pytest.mark.parametrize(
    ("sizes", "kept", "dynamic"),
    [((3, 40_001), "a", ""), ((200, 300), "", ""), ((5000, 6), "b", ""), ((1, 3000), "", "b")],
)
def test_long_reductions_are_split(target, launches, sizes, kept, dynamic):
    program = Program(dict(zip("ab", sizes, strict=True)), dynamic)
    total = program.reduce("arith.addf", kept, program.argument("ab"), 5)
    assert launches(program.check(program.map("arith.negf", kept, total), target=target)) == 2


@pytest.mark.parametrize(
    ("rows", "columns", "along", "dynamic"),
    [
        (70, 10, "b", ""),
        (5, 1024, "b", ""),
        (3, 3001, "b", ""),
        (2, 20_000, "b", ""),
        (50, 37, "a", ""),
        (9, 700, "b", "ab"),
    ],
)
def test_softmax_is_one_kernel(target, launches, rows, columns, along, dynamic):
    program = Program({"a": rows, "b": columns}, dynamic)
    assert launches(program.check(program.softmax(program.argument("ab"), along), target=target)) == 1


@pytest.mark.parametrize("seed", range(10))
def test_contractions_with_epilogues(target, launches, seed):
    rng, program = drawn(seed, "mnk", (3, 8, 9, 16, 31, 40, 64, 70))
    program.sizes |= {"b": 2, "l": 3}
    batch, depth = rng.choice(["", "", "b"]), rng.choice(["k", "k", "lk"])
    left, right = (program.argument(shuffled(rng, batch + own + depth), scale=0.3) for own in "mn")
    axes = shuffled(rng, batch + "mn")
    product = program.contract(axes, left, right, initial=program.argument(axes) if seed % 2 else 0)
    result = program.map("math.tanh", axes, program.map("arith.addf", axes, product, program.argument("n")))
    # A few sums of unknown length are split.
    assert 1 <= launches(program.check(result, target=target)) <= 1 + ("k" in program.dynamic)


@pytest.mark.parametrize(
    ("inputs", "sums"), [("f16", "f16"), ("f16", "f32"), ("bf16", "f32"), ("f64", "f64"), ("i8", "i32")]
)
@pytest.mark.parametrize(("left", "right", "depth"), [("mk", "kn", 136), ("km", "nk", 77)])
def test_contractions_of_other_types(target, inputs, sums, left, right, depth):
    if target == "vulkan" and inputs != "i8":
        pytest.skip("not every Vulkan device has this type")
    program = Program({"m": 72, "n": 40, "k": depth})
    product = program.contract("mn", program.argument(left, inputs), program.argument(right, inputs), sums)
    program.check(product, target=target)


@pytest.mark.parametrize("inputs", ["f32", "f16"])
def test_long_contractions_are_split(target, inputs):
    if target == "vulkan" and inputs == "f16":
        pytest.skip("not every Vulkan device has this type")
    program = Program({"m": 9, "n": 20, "k": 2501})
    product = program.contract("mn", program.argument("mk", inputs), program.argument("kn", inputs), initial=50)
    assert re.search(r"memref<\d+x9x20xf32>", program.check(product, target=target).stages["map-to-gpu"].text)


@pytest.mark.parametrize("seed", range(8))
def test_mixed_programs(target, seed):
    """Any statement may follow any other, and an intermediate value may be needed again."""
    rng, program = drawn(seed, "abc", (1, 4, 9, 16, 35))
    values = [program.argument(axes) for axes in ("ab", "bc", "ca")]
    for _ in range(6):
        first, second = values[-1], rng.choice(values)
        axes = "".join(dict.fromkeys(first.axes + second.axes))
        kind = rng.choice(["map", "reduce", "contract", "softmax"]) if first.axes else "map"
        if kind == "map":
            value = program.map("arith.subf", shuffled(rng, axes), first, second)
        elif kind == "reduce":
            value = program.reduce("arith.addf", shuffled(rng, first.axes)[1:], first)
        elif kind == "contract":
            value = program.contract(shuffled(rng, axes)[1:], first, second)
        else:
            value = program.softmax(first, rng.choice(first.axes))
        values.append(program.map("math.tanh", value.axes, value))
    program.check(values[-1], values[5], target=target)


@pytest.mark.parametrize("dynamic", ["", "mnk"])
@pytest.mark.parametrize("empty", "mk")
def test_empty_arrays(target, empty, dynamic):
    program = Program({"m": 9, "n": 12, "k": 16, empty: 0}, dynamic)
    left = program.argument("mk")
    product = program.contract("mn", left, program.argument("kn"), initial=2)
    program.check(product, program.map("arith.negf", "m", program.reduce("arith.addf", "m", left, 3)), target=target)


def test_level_0_has_a_kernel_for_each_op(target, launches):
    program = Program({"m": 20, "n": 24, "k": 9})
    product = program.contract("mn", program.argument("mk"), program.argument("kn"))
    module = program.check(program.map("math.tanh", "mn", product), target=target, opt=0)
    assert launches(module) == 3
    assert "gpu.barrier" not in module.stages["map-to-gpu"].text


@pytest.mark.parametrize("shape", ["3x9001", "?x?", "300x7"])
def test_the_softmax_op_which_reuses_its_buffers(target, launches, shape):
    kind = f"memref<{shape}xf32>"
    text = f"""func.func @f(%x: {kind}, %y: {kind}) {{
      linalg.softmax dimension(1) ins(%x : {kind}) outs(%y : {kind})
      return
    }}"""
    x = np.random.default_rng(0).standard_normal((300, 7) if shape == "300x7" else (3, 9001), np.float32)
    y, function = np.empty_like(x), mlirlab.from_mlir(text, target=target)["f"]
    function(x, y)
    np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-4)
    assert launches(function.specialize(x, y)) == 1


@pytest.mark.skipif(bool(cuda.missing()), reason="needs an NVIDIA GPU")
@pytest.mark.parametrize(
    ("inputs", "older"), [("f32", False), ("f16", False), ("f16", True), ("bf16", True), ("i8", False), ("i8", True)]
)
@pytest.mark.parametrize(("left", "right", "rows"), [("bmk", "kn", 1000), ("kbm", "bnk", 1001), ("bkm", "nk", 1016)])
def test_the_largest_tiles(monkeypatch, inputs, older, left, right, rows):
    if older and cuda.chip() == "sm_90a":
        monkeypatch.setattr(cuda, "chip", lambda: "sm_80")
    program = Program({"b": 4, "m": rows, "n": 1000, "k": 328})
    operands = program.argument(left, inputs), program.argument(right, inputs)
    program.check(program.contract("bmn", *operands, "i32" if inputs == "i8" else "f32", 1), target="cuda")


@pytest.mark.parametrize("older", [False, True])
@pytest.mark.parametrize(("left", "right"), list(itertools.product("su", repeat=2)))
def test_products_of_bytes_keep_their_signs_and_wrap(require, monkeypatch, left, right, older):
    require("cuda")
    if older and cuda.chip() == "sm_90a":
        monkeypatch.setattr(cuda, "chip", lambda: "sm_80")
    program = Program({"m": 19, "n": 40, "k": 140_001})
    text = program.text(program.contract("mn", program.argument("mk", "i8"), program.argument("kn", "i8"), "i32"))
    text = text.replace("extsi %x0", f"ext{left}i %x0").replace("extsi %x1", f"ext{right}i %x1")
    a, b = (np.random.default_rng(0).integers(-128, 128, each.shape, np.int8) for each in program.arrays)
    a[0] = b[:, 0] = -128
    wide = [each.view("i1" if sign == "s" else "u1").astype(np.int64) for each, sign in ((a, left), (b, right))]
    np.testing.assert_array_equal(mlirlab.from_mlir(text, target="cuda")["f"](a, b), np.dot(*wide).astype(np.int32))
