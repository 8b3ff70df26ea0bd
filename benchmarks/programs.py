"""Programs that several benchmarks use. Replacing NUMBER makes an edit."""

TOY = """def multiply_transpose(a, b) {
  return transpose(a) * transpose(b);
}

def main() {
  var a<2, 3> = [[1, 2, 3], [4, 5, NUMBER]];
  var b<2, 3> = [1, 2, 3, 4, 5, 6];
  print(multiply_transpose(a, b));
}"""

FUNCTION = """func.func @kernel{n}(%a: memref<64x64xf32>, %b: memref<64x64xf32>, %c: memref<64x64xf32>) {{
  %scale = arith.constant {n}.5 : f32
  affine.for %i = 0 to 64 {{
    affine.for %j = 0 to 64 {{
      affine.for %k = 0 to 64 {{
        %x = affine.load %a[%i, %k] : memref<64x64xf32>
        %y = affine.load %b[%k, %j] : memref<64x64xf32>
        %z = affine.load %c[%i, %j] : memref<64x64xf32>
        %again = affine.load %a[%i, %k] : memref<64x64xf32>
        %p = arith.mulf %x, %y : f32
        %q = arith.mulf %again, %y : f32
        %r = arith.mulf %q, %scale : f32
        %s = arith.addf %p, %r : f32
        %t = arith.addf %z, %s : f32
        affine.store %t, %c[%i, %j] : memref<64x64xf32>
      }}
    }}
  }}
  return
}}
"""
FIFTEEN_PASSES = [
    "affine-scalrep",
    "affine-loop-invariant-code-motion",
    "affine-loop-tile{tile-size=16}",
    "lower-affine",
    "loop-invariant-code-motion",
    "convert-scf-to-cf",
    "finalize-memref-to-llvm",
    "convert-arith-to-llvm",
    "convert-func-to-llvm",
    "convert-cf-to-llvm",
    "reconcile-unrealized-casts",
    "sccp",
    "symbol-dce",
    "strip-debuginfo",
    "canonicalize",
]


def large_module(lines):
    return "".join(FUNCTION.format(n=n) for n in range(lines // 20))
