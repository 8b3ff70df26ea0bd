"""Automatically mapped kernels beside torch's eager ones, on arrays that are on an NVIDIA GPU already."""

import functools
import sys
import time

import mlirlab
from mlirlab import backends

try:
    import torch
except ImportError:
    torch = None

DTYPES = {"f16": "float16", "bf16": "bfloat16", "f32": "float32"}

CHAIN = """
!t = tensor<?xf32>
func.func @f(%a: !t, %b: !t, %c: !t, %d: !t, %e: !t) -> !t {
  %ab = arith.mulf %a, %b : !t
  %cd = arith.mulf %c, %d : !t
  %sum = arith.addf %ab, %cd : !t
  %result = arith.subf %sum, %e : !t
  return %result : !t
}"""

TRANSPOSE = """
func.func @f(%a: memref<?x?xf32>, %out: memref<?x?xf32>) {
  linalg.transpose ins(%a : memref<?x?xf32>) outs(%out : memref<?x?xf32>) permutation = [1, 0]
  return
}"""

SOFTMAX = """
!t = tensor<?x?xf32>
func.func @f(%x: !t) -> !t {
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  %rows = tensor.dim %x, %0 : !t
  %columns = tensor.dim %x, %1 : !t
  %empty = tensor.empty(%rows, %columns) : !t
  %y = linalg.softmax dimension(AXIS) ins(%x : !t) outs(%empty : !t) -> !t
  return %y : !t
}"""

SUM = """
func.func @f(%a: memref<?x?xf32>, %out: memref<?xf32>) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%out : memref<?xf32>)
  linalg.reduce { arith.addf } ins(%a : memref<?x?xf32>) outs(%out : memref<?xf32>) dimensions = [AXIS]
  return
}"""

LAYER = """
!t = tensor<?x?xTYPE>
func.func @f(%x: !t, %w: !t, %bias: tensor<?xTYPE>) -> !t {
  %0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : TYPE
  %rows = tensor.dim %x, %0 : !t
  %columns = tensor.dim %bias, %0 : tensor<?xTYPE>
  %empty = tensor.empty(%rows, %columns) : !t
  %zeros = linalg.fill ins(%zero : TYPE) outs(%empty : !t) -> !t
  %product = linalg.matmul
    indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (AXES)>, affine_map<(m, n, k) -> (m, n)>]
    ins(%x, %w : !t, !t) outs(%zeros : !t) -> !t
  %biases = linalg.broadcast ins(%bias : tensor<?xTYPE>) outs(%empty : !t) dimensions = [0]
  %sum = arith.addf %product, %biases : !t
  %y = math.tanh %sum : !t
  return %y : !t
}"""


def seconds(call):
    """For one call in a row of them: the best of a few rows."""
    best, count = float("inf"), 1
    for _ in range(9):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(count):
            call()
        torch.cuda.synchronize()
        best = min(best, (time.perf_counter() - start) / count)
        count = max(3, min(100, int(0.01 / best)))
    return best


def random(*shape, element="f32", scale=1.0):
    return (torch.randn(shape, device="cuda") * scale).to(getattr(torch, DTYPES[element]))


def compare(name, text, arguments, peer, returns=True):
    """Check our result against the peer's in f64, and print the times. Returns ours."""
    out = torch.full_like(peer(*arguments), torch.nan)
    torch.cuda.synchronize()
    start = time.perf_counter()
    function = mlirlab.from_mlir(text, target="cuda")["f"]
    ours = functools.partial(function, *arguments, out=out) if returns else functools.partial(function, *arguments, out)
    ours()
    first = time.perf_counter() - start
    expected = peer(*(each.double() for each in arguments))
    error = float((out - expected).norm() / expected.norm())
    if not error < 100 * torch.finfo(out.dtype).eps ** 1.5 + 1e-5:
        raise SystemExit(f"{name}: the relative error is {error:.1e}")
    mine, theirs = seconds(ours), seconds(lambda: peer(*arguments))
    print(
        f"{name:<44} {mine * 1e3:8.3f} ms {theirs * 1e3:8.3f} ms {theirs / mine:6.2f}x {first * 1e3:8.0f} ms",
        flush=True,
    )
    return mine


def elementwise():
    for size in (2**26, 10_000_019):
        arrays = [random(size) for _ in range(5)]
        mine = compare(f"a*b + c*d - e, {size:,}", CHAIN, arrays, lambda a, b, c, d, e: a * b + c * d - e)
        copy = seconds(functools.partial(arrays[0].copy_, arrays[1]))
        print(f"  {6 * 4 * size / mine / 1e12:.2f} TB/s, {3 * copy / mine:.0%} of a copy's bandwidth")
    for shape in ((8192, 8192), (5001, 7003)):
        compare(f"transpose {shape}", TRANSPOSE, [random(*shape)], lambda a: a.T.contiguous(), returns=False)


def reductions():
    rows = ((8192, 8192), (4099, 5003), (65536, 1000), (1_000_000, 10), (512, 50_257))
    for shape, axis in (*((shape, 1) for shape in rows), ((4096, 8192), 0)):
        peer = functools.partial(torch.softmax, dim=axis)
        compare(f"softmax {shape}, axis {axis}", SOFTMAX.replace("AXIS", str(axis)), [random(*shape)], peer)
    for shape, axis in (((8192, 8192), 1), ((8192, 8192), 0), ((3, 20_000_003), 1), ((2_000_000, 24), 0)):
        text, peer = SUM.replace("AXIS", str(axis)), functools.partial(torch.sum, dim=axis)
        compare(f"sum {shape}, axis {axis}", text, [random(*shape)], peer, returns=False)


def layer(element, m, n, k, transposed=False):
    text = LAYER.replace("TYPE", element).replace("AXES", "n, k" if transposed else "k, n")
    weights = random(*((n, k) if transposed else (k, n)), element=element, scale=k**-0.5)
    arguments = [random(m, k, element=element), weights, random(n, element=element)]
    name = f"tanh(x @ w{'.T' * transposed} + b) {element} {m}x{n}x{k}"
    compare(name, text, arguments, lambda x, w, b: torch.tanh(x @ (w.T if transposed else w) + b))


def layers():
    for element in ("f32", "f16"):
        for shape in (
            (4096, 4096, 4096),
            (3000, 5000, 2000),
            (2047, 3001, 1531),
            (1024, 1024, 1024),
            (16384, 768, 256),
            (384, 512, 32768),
            (4, 8192, 8192),
        ):
            layer(element, *shape)
        layer(element, 4096, 4096, 4096, transposed=True)
    layer("bf16", 8192, 8192, 2048)


def main():
    if torch is None or backends.availability()["cuda"] or not torch.cuda.is_available():
        print("The GPU benchmark is skipped: it needs an NVIDIA GPU and torch.")
        return
    torch.backends.cuda.matmul.allow_tf32 = False
    print(f"{torch.cuda.get_device_name():<44} {'mlirlab':>11} {'torch':>11} {'ratio':>7} {'first call':>11}")
    mlirlab.from_mlir(TRANSPOSE, target="cuda")["f"](random(2, 2), random(2, 2))  # Starts the compiler.
    for part in (elementwise, reductions, layers):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()


if __name__ == "__main__":
    main()
