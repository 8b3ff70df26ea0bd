import numpy as np
import pytest

import mlirlab

MIRROR = """func.func @f(%a: memref<4xf32>, %b: memref<4xf32>) {
  affine.for %i = 0 to 4 {
    %x = affine.load %a[%i] : memref<4xf32>
    affine.store %x, %b[3 - %i] : memref<4xf32>
  }
  return
}"""


def test_one_array_passed_twice_means_the_same_at_every_stage():
    f, a = mlirlab.from_mlir(MIRROR)["f"], np.arange(4, dtype="f")
    assert f.bisect(a, a) is None
    f.specialize(a, a.copy()).stages["make-executable-abi"].compile()["f"](a, a)
    assert a.tolist() == [0, 1, 1, 0]


def test_a_lowered_function_refuses_an_overlap_that_needs_other_strides():
    f, a = mlirlab.from_mlir(MIRROR).stages["llvm"].compile()["f"], np.arange(8, dtype="f")
    with pytest.raises(mlirlab.ArgumentError, match="overlaps"):
        f(a[::2], a[:4])
