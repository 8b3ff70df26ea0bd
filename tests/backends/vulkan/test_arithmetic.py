"""Scalar ops: integers against the simulator, which runs LLVM's code for them, and floats against numpy."""

import itertools
import math
import re

import numpy as np
import pytest

import mlirlab

BINARY = "addi subi muli andi ori xori minsi maxsi minui maxui"
DIVISIONS = "divsi divui remsi remui ceildivsi ceildivui floordivsi"
PREDICATES = "eq ne slt sle sgt sge ult ule ugt uge"


def integer_expressions(kind, width):
    """Each leaves its result in %ro."""
    operands = f"%rp = arith.constant 1 : {kind} %rz = arith.constant 0 : {kind}"
    divisor = f"{operands} %ru = arith.cmpi eq, %rb, %rz : {kind} %rv = arith.select %ru, %rp, %rb : {kind}"
    count = f"%rw = arith.constant {width} : {kind} %rv = arith.remui %rb, %rw : {kind}"
    yield from (f"%ro = arith.{name} %ra, %rb : {kind}" for name in BINARY.split())
    for name in PREDICATES.split():
        yield f"%rc = arith.cmpi {name}, %ra, %rb : {kind} %ro = arith.select %rc, %ra, %rb : {kind}"
    if width == 1:
        return
    odd = f"{divisor} %rt = arith.ori %ra, %rp : {kind}"
    yield from (f"{odd} %ro = arith.{name} %rt, %rv : {kind}" for name in DIVISIONS.split())
    yield from (f"{count} %ro = arith.{name} %ra, %rv : {kind}" for name in ("shli", "shrsi", "shrui"))
    yield from (f"%ro = math.{name} %ra : {kind}" for name in ("absi", "ctlz", "cttz", "ctpop"))
    yield f"{count} %ro = math.ipowi %ra, %rv : {kind}"
    yield f"%rs, %rc = arith.addui_extended %ra, %rb : {kind}, i1 %ro = arith.select %rc, %rs, %ra : {kind}"
    if width <= 32 or width == 64:
        yield from (f"%rl, %ro = arith.mul{sign}i_extended %ra, %rb : {kind}" for sign in "su")


@pytest.mark.parametrize("width", [1, 4, 8, 16, 24, 32, 40, 64])
def test_integers_of_any_width_wrap(table, width):
    kind, half = f"i{width}", 2 ** (width - 1)
    edges = list(itertools.product([0, 1, -1, 2, 3, -7, half - 1, -half], repeat=2))
    a, b = np.concatenate([edges, np.random.default_rng(width).integers(-half, half, (100, 2))]).T.copy()
    into, out = ("bitcast", "bitcast") if width == 64 else ("trunci", "extsi")
    expressions = [
        f"%ra = arith.{into} %a : i64 to {kind} %rb = arith.{into} %b : i64 to {kind} {each} "
        f"%r = arith.{out} %ro : {kind} to i64"
        for each in integer_expressions(kind, width)
    ]
    ours, theirs = (table(expressions, a, b, np.int64, target) for target in ("vulkan", "sim"))
    for text, row, wanted in zip(expressions, ours, theirs, strict=True):
        np.testing.assert_array_equal(row, wanted, text)


@pytest.mark.parametrize("seed", range(3))
def test_an_index_is_narrowed_only_where_that_changes_nothing(table, seed):
    rng = np.random.default_rng(seed)
    names = [*BINARY.split(), "muli", "addi", "subi", *DIVISIONS.split(), "shli", "shrsi", "shrui"]

    def expression():
        lines = ["%r0 = arith.index_cast %a : i32 to index %rn = arith.trunci %b : i32 to i16"]
        lines += ["%r1 = arith.index_castui %rn : i16 to index %r2 = arith.index_cast %rn : i16 to index"]
        lines += [f"%r3 = arith.constant {rng.choice([-5, 9, 65536, 2**31 - 1, -(2**31), 2**31])} : index"]
        for n in range(4, 8):
            name, right = rng.choice(names), f"%r{rng.integers(n)}"
            if name not in BINARY.split():
                right = f"%rk{n}"
                lines.append(f"{right} = arith.constant {rng.choice([3, 16, 31, 32, 40])} : index")
            lines.append(f"%r{n} = arith.{name} %r{rng.integers(n - 3, n)}, {right} : index")
        return " ".join([*lines, "%r = arith.index_cast %r7 : index to i64"])

    expressions = [expression() for _ in range(60)]
    a, b = np.array(
        list(itertools.product([0, 1, -1, 77, 32767, -32768, 2**31 - 1, -(2**31)], repeat=2)), "i4"
    ).T.copy()
    ours, theirs = (table(expressions, a, b, np.int64, target) for target in ("vulkan", "sim"))
    for text, row, wanted in zip(expressions, ours, theirs, strict=True):
        np.testing.assert_array_equal(row, wanted, text)


def test_wide_products_with_constants(table):
    a = np.array([0, 1, -1, 77, 2**31 - 1, -(2**31)], "i4")
    cases = [("muli", k, k) for k in (2**31 - 1, 2**31, 2**31 + 1, 2**32 - 1, 2**32, -(2**31), -(2**31) - 1)]
    cases += [("shli", k, 2**k) for k in (30, 31, 32)]
    for extension, wide in (("extsi", a.astype("i8")), ("extui", a.view("u4").astype("i8"))):
        start = f"%rw = arith.{extension} %a : i32 to i64"
        texts = [f"{start} %rk = arith.constant {k} : i64 %r = arith.{name} %rw, %rk : i64" for name, k, _ in cases]
        np.testing.assert_array_equal(table(texts, a, a, np.int64), [wide * factor for _, _, factor in cases])


def samples(dtype, seed):
    rng, info = np.random.default_rng(seed), np.finfo(dtype)
    special = [0.0, -0.0, 1, -1, 0.5, -0.5, 2, -3, 2.5, 1e-3, 100, -100, np.inf, -np.inf, np.nan, info.max / 8]
    wide = rng.choice([-1, 1], 200) * 2 ** rng.uniform(info.minexp / 2, info.maxexp - 1, 200)
    pairs = np.array(list(itertools.product(special, repeat=2))).T[seed]
    return np.concatenate([pairs, rng.uniform(-1, 1, 200), rng.normal(0, 8, 200), wide]).astype(dtype)


UNARY = {
    **{name: getattr(np, name) for name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "cbrt")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "floor", "ceil", "trunc")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "absf": np.abs,
    "roundeven": np.rint,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "round": lambda x: np.trunc(x) + np.trunc(2 * np.modf(x)[0]),
}
PAIRED = {
    "math.powf": np.power,
    "math.atan2": np.arctan2,
    "math.copysign": np.copysign,
    "arith.remf": np.fmod,
    "arith.maximumf": np.maximum,
    "arith.minimumf": np.minimum,
    "arith.maxnumf": np.fmax,
    "arith.minnumf": np.fmin,
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
}


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_functions_are_accurate_and_keep_nan_and_infinities(table, dtype):
    a, b, info = samples(dtype, 0), samples(dtype, 1), np.finfo(dtype)
    expressions = [f"%r = math.{name} %a : f{info.bits}" for name in UNARY]
    expressions += [f"%r = {name} %a, %b : f{info.bits}" for name in PAIRED]
    with np.errstate(all="ignore"):
        x, y = a.astype(np.float64), b.astype(np.float64)
        exact = [function(x) for function in UNARY.values()] + [function(x, y) for function in PAIRED.values()]
        wanted = np.array(exact).astype(dtype)
    for text, row, right in zip(expressions, table(expressions, a, b, dtype), wanted, strict=True):
        ulps = 64 if ("powf" in text or "erf" in text) and info.bits > 16 else 8
        np.testing.assert_allclose(row, right, rtol=ulps * info.eps, atol=2 * info.tiny, err_msg=text)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_remainders_are_exact_down_to_subnormals(table, dtype):
    a, b, info = samples(dtype, 0), samples(dtype, 1), np.finfo(dtype)
    b[::2] = info.smallest_subnormal * np.arange(3, 3 + len(b[::2]), dtype=dtype) ** 2
    with np.errstate(all="ignore"):
        wanted = np.fmod(a, b)
    np.testing.assert_array_equal(table([f"%r = arith.remf %a, %b : f{info.bits}"], a, b, dtype)[0], wanted)


def test_comparisons_of_floats_know_about_nan(table):
    names = [order + name for order in "ou" for name in ("eq", "ne", "lt", "le", "gt", "ge")] + ["ord", "uno"]
    expressions = [f"%r = arith.cmpf {name}, %a, %b : f32" for name in names]
    a, b = samples(np.float32, 0), samples(np.float32, 1)
    np.testing.assert_array_equal(table(expressions, a, b, bool), table(expressions, a, b, bool, "sim"))
    tests = [f"%r = math.is{name} %a : f32" for name in ("nan", "inf", "finite", "normal")]
    np.testing.assert_array_equal(
        table(tests, a, b, bool), [np.isnan(a), np.isinf(a), np.isfinite(a), np.isfinite(a) & (a != 0)]
    )


def test_conversions_respect_signs(table):
    a = np.array([0, 1, -1, 100, -100, 127, -128], np.int8)
    expressions = []
    for kind, real in itertools.product(("i16", "i32", "i64"), ("f16", "f32", "f64")):
        back = "bitcast" if real == "f64" else "extf"
        for sign in "su":
            expressions.append(
                f"%rw = arith.ext{sign}i %a : i8 to {kind} %rf = arith.{sign}itofp %rw : {kind} to {real} "
                f"%rh = arith.constant 0.75 : {real} %rm = arith.mulf %rf, %rh : {real} "
                f"%ri = arith.fpto{sign}i %rm : {real} to {kind} %rg = arith.{sign}itofp %ri : {kind} to {real} "
                f"%r = arith.{back} %rg : {real} to f64"
            )
    wanted = np.trunc(np.array([a, a.view(np.uint8)] * 9) * 0.75)
    np.testing.assert_array_equal(table(expressions, a, a, np.float64), wanted)


def test_floats_are_not_treated_as_real_numbers(table):
    expressions = [
        "%rz = arith.constant 0.0 : f32 %r = arith.mulf %a, %rz : f32",
        "%r = arith.subf %a, %a : f32",
        "%r = arith.divf %a, %a : f32",
        "%rs = arith.addf %a, %b : f32 %r = arith.subf %rs, %a : f32",
        "%rs = arith.subf %a, %b : f32 %r = arith.addf %b, %rs : f32",
        "%rk = arith.constant 12582912.0 : f32 %rs = arith.addf %a, %rk : f32 %r = arith.subf %rs, %rk : f32",
    ]
    a, b, k = samples(np.float32, 0), samples(np.float32, 1), np.float32(12582912)
    with np.errstate(all="ignore"):
        wanted = [a * 0, a - a, a / a, (a + b) - a, b + (a - b), (a + k) - k]
    np.testing.assert_array_equal(table(expressions, a, b, np.float32), wanted)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_arithmetic_is_rounded_as_written(table, dtype):
    expressions = [
        "%rp = arith.mulf %a, %b : T %r = arith.addf %rp, %a : T",
        "%rp = arith.mulf %a, %b : T %rq = arith.mulf %a, %a : T %r = arith.subf %rp, %rq : T",
        "%rk = arith.constant 0.1 : T %rp = arith.mulf %a, %rk : T %r = arith.mulf %rp, %rk : T",
        "%rk = arith.constant 0.1 : T %rp = arith.addf %a, %rk : T %r = arith.addf %rp, %rk : T",
        "%rk = arith.constant 0.1 : T %r = arith.divf %a, %rk : T",
    ]
    a, b = np.random.default_rng(0).normal(size=(2, 500)).astype(dtype)
    k, kind = dtype(0.1), f"f{8 * a.itemsize}"
    got = table([each.replace("T", kind) for each in expressions], a, b, dtype)
    np.testing.assert_array_equal(got, [a * b + a, a * b - a * a, a * k * k, a + k + k, a / k])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_quotients_and_roots_are_correctly_rounded(table, dtype):
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    edges = [0, 1, 2, 3, 1 + info.eps, 2 - info.eps, info.max, info.tiny, 3 * info.smallest_subnormal, np.inf, np.nan]
    pairs = np.array(list(itertools.product([*edges, -0.0, -1, -np.inf], repeat=2)), dtype).T
    anything = np.frombuffer(rng.bytes(40_000 * pairs.itemsize), dtype).reshape(2, -1)
    small = (rng.integers(1, 1000, (2, 2000)) * [[info.smallest_subnormal], [1]]).astype(dtype)
    a, b = np.concatenate([pairs, anything, small, small[::-1]], axis=1)
    got = table([f"%r = arith.divf %a, %b : f{info.bits}", f"%r = math.sqrt %a : f{info.bits}"], a, b, dtype)
    with np.errstate(all="ignore"):
        wanted = np.array([a / b, np.sqrt(a)])
    np.testing.assert_array_equal(got, wanted)
    np.testing.assert_array_equal(np.signbit(got[wanted == 0]), np.signbit(wanted[wanted == 0]))


def test_no_instruction_is_one_that_vulkan_leaves_undefined(stages_only):
    body = "%v = memref.load %x[%t] : $x %r = arith.remsi %v, %ti : i32 memref.store %r, %x[%t] : $x"
    text = stages_only(body, "memref<?xi32>").module.stages["spirv"].text
    assert "spirv.UMod" in text and "spirv.SRem" not in text and "spirv.SMod" not in text


def test_f64_is_rounded_correctly_where_a_device_divides_only_as_well_as_in_f32():
    """Vulkan allows that. The kernel's code runs on the CPU, with the low bits of each estimate cleared."""
    function = """func.func @k(%x: f64, %y: f64) -> (f64, f64) attributes {mlirlab.kernel} {
      %q = arith.divf %x, %y : f64
      %r = math.sqrt %x : f64
      return %q, %r : f64, f64
    }"""
    expanded = mlirlab.from_mlir(f"gpu.module @m {{ {function} }}", passes="expand-math-for-spirv").stages[1].text
    coarse = r"""%exact\1 = \2 %bits\1 = arith.bitcast %exact\1 : f64 to i64 %mask\1 = arith.constant -4294967296 : i64
      %high\1 = arith.andi %bits\1, %mask\1 : i64 %\1 = arith.bitcast %high\1 : i64 to f64"""
    text, count = re.subn(r"%(\d+) = ((?:arith.divf|math.sqrt) .*)", coarse, expanded)
    rounded = mlirlab.from_mlir(re.search(r"func\.func.*return[^}]*}", text, re.S)[0])["k"]
    assert count >= 4
    for x, y in np.exp(np.random.default_rng(0).normal(0, 9, (300, 2))):
        assert rounded(x, y) == (x / y, math.sqrt(x))
