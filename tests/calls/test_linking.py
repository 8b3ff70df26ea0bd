import ctypes
import ctypes.util
import math
import subprocess
import sys

import numpy as np
import pytest

import mlirlab

CALLS_OUT = """func.func private @outside(f64) -> f64
func.func @f(%x: f64) -> f64 {
  %y = call @outside(%x) : (f64) -> f64
  return %y : f64
}"""
RAW = "%n = llvm.mlir.constant(1 : i64) : i64\n%p = llvm.alloca %n x i64 : (i64) -> !llvm.ptr\nllvm.store %n, %p : i64, !llvm.ptr"


def test_libm_links_by_itself():
    assert mlirlab.from_mlir(CALLS_OUT.replace("outside", "lgamma"))["f"](5) == pytest.approx(math.log(24))


def test_libs():
    module = mlirlab.from_mlir(CALLS_OUT.replace("outside", "cbrt"), libs=[ctypes.util.find_library("m")])
    assert module["f"](8) == pytest.approx(2)
    with pytest.raises(mlirlab.CompileError, match="missing"):
        mlirlab.from_mlir(CALLS_OUT, libs=["missing.so"])["f"](8)


def test_c_function_pointers():
    pointer = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(lambda x: x + 1)
    for value in (pointer, ctypes.cast(pointer, ctypes.c_void_p).value):
        assert mlirlab.from_mlir(CALLS_OUT, symbols={"outside": value})["f"](1) == 2


def test_undefined_function():
    with pytest.raises(mlirlab.Error, match="outside") as caught:
        mlirlab.from_mlir(CALLS_OUT)["f"](1)
    assert caught.value.line == 3


@pytest.mark.parametrize("raw", ["", RAW], ids=["in the kernel", "isolated"])
def test_python_callables(raw, capsys):
    seen = []

    def outside(array, number):
        seen.append((array.tolist(), number))
        print("python")
        array[0] = 9
        return 3, np.arange(3.0), 2.5

    module = mlirlab.from_mlir(
        f"""func.func private @outside(memref<?xf32>, i1) -> (i8, memref<?xf64>, f32)
        func.func @f(%a: memref<?xf32>) -> (i8, memref<?xf64>, f32) {{
          {raw}
          %t = arith.constant true
          vector.print str "before\\n"
          %r:3 = call @outside(%a, %t) : (memref<?xf32>, i1) -> (i8, memref<?xf64>, f32)
          vector.print str "after\\n"
          return %r#0, %r#1, %r#2 : i8, memref<?xf64>, f32
        }}""",
        symbols={"outside": outside},
    )
    a = np.ones(2, "f")
    small, made, real = module["f"](a)
    assert (small, made.tolist(), real) == (3, [0, 1, 2], 2.5)
    assert seen == [([1, 1], True)] and a.tolist() == [9, 1]
    assert capsys.readouterr().out == "before\npython\nafter\n"


@pytest.mark.parametrize("raw", ["", RAW], ids=["in the kernel", "isolated"])
def test_python_exception_propagates(raw):
    f = mlirlab.from_mlir(CALLS_OUT.replace("%y =", raw + "\n%y ="), symbols={"outside": lambda x: 1 / x})["f"]
    with pytest.raises(ZeroDivisionError):
        f(0)
    assert f(4) == 0.25


def test_python_callable_can_call_compiled_code():
    inner = mlirlab.from_mlir(CALLS_OUT.replace("outside", "sqrt"))["f"]
    assert mlirlab.from_mlir(CALLS_OUT, symbols={"outside": inner})["f"](9) == 3


def test_output_before_a_failure_is_kept(capsys):
    f = mlirlab.from_mlir("""func.func @f(%ok: i1) {
      vector.print str "é\\n"
      cf.assert %ok, "no good"
      return
    }""")["f"]
    with pytest.raises(mlirlab.RunError, match="no good"):
        f(False)
    assert capsys.readouterr().out == "é\n"


def test_the_bindings_still_load_after_a_call_has_printed():
    program = """
import mlirlab
mlirlab.from_mlir('func.func @main(%x: i32) { vector.print %x : i32\\n return }')["main"](7)
mlirlab.ModelBuilder()
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout == b"7\n"
