"""JAX programs whose loops, sorts, scatters and running sums must become kernels, against JAX's own results."""

import functools
import itertools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import mlirlab

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(5, 83)).astype(np.float32)
AT = np.array([4, -1, 4, 90, 0, 1, 4], np.int32)


def sorting(x, at):
    keys = (x * 2).astype(jnp.int32)
    return (
        jnp.sort(x.at[1, 2].mul(jnp.nan), 0),
        jnp.argsort(keys),
        jnp.argsort(jnp.round(x), descending=True),
        lax.sort((keys, -x), num_keys=2),
        lax.top_k(keys, 18),
        lax.top_k(jnp.round(x) + 0.5, 3),
    )


def scatters(x, at):
    rows = x[:, :49].reshape(7, 35)[:, :3]
    return (
        x.at[at, :3].add(rows),
        x.at[at, :3].set(rows),
        x.at[at, :3].max(rows.at[0, 0].set(jnp.nan)),
        x.at[at, :3].mul(rows),
        (x > 0).at[at, 1].set(at > 2),
        x.at[at[:3], 5:9].set(x[:3, :4]),
        x.at[at[:3]].set(x[:3]),
        jnp.bincount(at, length=6),
        x.at[1:3, 2:9].add(1.0),
    )


def pooling_gradient(x, at):
    return jax.grad(lambda x: (lax.reduce_window(x, -jnp.inf, lax.max, (2, 3), (2, 2), "SAME") ** 2).sum())(x)


def running(x, at):
    long = jnp.tile(x.ravel(), 3)
    return jnp.cumsum(x, 1), lax.cummax(x, 1, reverse=True), jnp.cumprod(at), jnp.cumsum(x, 0), jnp.cumsum(long > 0)


def searches(x, at):
    holed = jnp.where(x > 2, jnp.nan, jnp.round(x))
    return holed.argmax(1), holed.argmin(0), at.argmax(), jnp.full_like(x, -jnp.inf).argmax(1), (x > 1).argmax()


def scans(x, at):
    def step(state, row):
        scale, hidden = state
        hidden = jnp.tanh(hidden * scale + row * jnp.array([0.5, 1, 2, 3, 4]))
        return (hidden.mean(), hidden), hidden.max()

    return lax.scan(step, (x[0, 0], x[:, 0]), x.T[:9])


def loop_with_a_test(x, at):
    def step(state):
        return state[0] / 2, jnp.abs(state[0]).max(), state[2] + 1

    return lax.while_loop(lambda state: state[1] > 0.1, step, (x, x[0, 0] ** 2 + 1, 0))


def chosen_by_data(x, at):
    swapped = lax.fori_loop(at[1], at[0], lambda i, pair: (pair[1], pair[0] + i), (x[0], x[1]))
    return swapped, lax.cond(x[0, 0] > 0, jnp.square, jnp.negative, x), x[x[0].argmax() % 5], x.reshape(83, 5), at


def solvers(x, at):
    tall = x[:, :38].reshape(2, 19, 5)
    factor = jnp.linalg.cholesky(tall @ tall.mT + jnp.eye(19))
    solved = [
        lax.linalg.triangular_solve(factor, tall, left_side=True, lower=True, transpose_a=flip)
        for flip in (False, True)
    ]
    return factor, solved, jnp.linalg.cholesky(x[:3, :3] - 9)


def eliminations(x, at):
    square, ties = x[:, :76].reshape(20, 19)[:19], jnp.sign(x[:3, :3]).at[:, 1].set(0)
    wide, tall = x[:, :66].reshape(3, 10, 11), (x[0, :27] + 1j * x[1, :27]).reshape(9, 3)
    return [lax.linalg.lu(each) for each in (square, wide, tall, ties, x[:1, :1])]


def many_small_matrices(x, at):
    tall = x[:, :80].reshape(2, 20, 5, 2)
    (values, vectors), (u, s, v) = jnp.linalg.eigh(tall.mT @ tall), jnp.linalg.svd(tall, full_matrices=False)
    rebuilt = (vectors * values[..., None, :]) @ vectors.mT, (u * s[..., None, :]) @ v
    bands, rights = (
        jnp.tile(x[:3, None, :9], (1, 33, 1)).at[1, :, 0].set(0),
        jnp.ones((33, 9, 2)) * x[4, :33, None, None],
    )
    return (
        values,
        s,
        rebuilt,
        lax.linalg.tridiagonal_solve(bands[0].at[:, 0].set(0), bands[1], bands[2].at[:, -1].set(0), rights),
    )


def reflections(x, at):
    huge = jnp.linalg.qr(x[:4, :3] * 1e30, "r") / 1e30
    return (
        jnp.linalg.qr(x[:, :66].reshape(2, 33, 5)),
        jnp.linalg.qr(x[:3, :7].at[:, 0].set(0)),
        jnp.linalg.qr(x[:, :2], "complete"),
        huge,
    )


def products_of_halves(x, at):
    left, image = (
        x.astype(jnp.bfloat16).reshape(83, 5)[:80].reshape(10, 40),
        x[:, :64].astype(jnp.float16).reshape(1, 8, 5, 8),
    )
    convolve = functools.partial(lax.conv_general_dilated, image, preferred_element_type=jnp.float32)
    filters = jnp.tile(image[..., :2, :2], (9, 1, 1, 1))
    convolved = [convolve(filters, (1, 1), [(1, 0), (1, 1)], gaps) for gaps in ((1, 1), (2, 2), (1, 3))]
    return jnp.dot(left, left.T, preferred_element_type=jnp.float32), convolved


def products_of_bytes(x, at):
    left = (x[:, :80] * 40).clip(-128, 127).astype(jnp.int8).reshape(10, 40)
    return lax.dot(left, left.T, preferred_element_type=jnp.int32), left.T.astype(jnp.int32) @ left.astype(jnp.int32)


def slices(x, at):
    updated = lax.dynamic_update_slice(x, x[:2, :3], (at[0], at[3]))
    chased = lax.scan(lambda i, row: (row[i], i), at[0], (x[:, :9] > 0).astype(jnp.int32) * 3)
    return lax.dynamic_slice(x, (at[1], at[0]), (2, 5)), updated, lax.dynamic_update_slice(at, at[:1], (at[5],)), chased


def windows(x, at):
    image = x[:, :80].reshape(2, 5, 10, 4)
    layout = ("NHWC", "HWIO", "NHWC")
    depthwise = lax.conv_general_dilated(image, x[:3, :8].reshape(3, 2, 1, 4), (1, 2), "SAME", None, None, layout, 4)
    lags = jnp.correlate(x.ravel(), x.ravel()[:400])
    return depthwise, lags, lax.reduce_window(x @ x.T, -jnp.inf, lax.max, (2, 3), (2, 2), ((1, 0), (1, 2)))


def spectra(x, at):
    return jnp.fft.rfft(x[:, :60]), jnp.fft.ifft(x[0, :4]), jnp.fft.fft(x[0, :9]).sum(), (x + 1j) @ (2j * x.T + 1)


PROGRAMS = [
    slices,
    windows,
    spectra,
    solvers,
    eliminations,
    many_small_matrices,
    reflections,
    products_of_bytes,
    products_of_halves,
    sorting,
    scatters,
    pooling_gradient,
    running,
    searches,
    scans,
    loop_with_a_test,
    chosen_by_data,
]


@functools.cache
def from_jax_itself(program):
    with jax.default_device(jax.devices("cpu")[0]):
        compiled = jax.jit(program).lower(X, AT).compile({"xla_backend_optimization_level": 0})
        return jax.tree.leaves(compiled(X, AT))


ON_VULKAN = [scatters, sorting, windows, eliminations, reflections]
CASES = [*itertools.product(PROGRAMS, ["sim", "cuda"]), *itertools.product(ON_VULKAN, ["vulkan"])]


@pytest.mark.parametrize(("program", "target"), CASES, indirect=["target"])
def test_it_gives_what_jax_gives_and_no_array_leaves_the_device(program, target):
    module, expected = mlirlab.from_jax(program, X, AT, target=target), from_jax_itself(program)
    on_device = [mlirlab.to_device(each, target) for each in (X, AT)]
    # On cuda, the later calls take the shortcut and then replay a graph.
    for arguments in [(X, AT), *[on_device] * (5 if target == "cuda" else 1)]:
        for found, wanted in zip(jax.tree.leaves(module["main"](*arguments)), expected, strict=True):
            np.testing.assert_allclose(np.asarray(found), wanted, 1e-4, 1e-4)
    for build in module.builds.values():
        assert not re.findall(r"host_read|host_write|memref\.alloc\(|cf\.assert", build.stages["insert-transfers"].text)


def test_a_batched_loop_rounds_both_copies_of_its_test_alike(target):
    def root(a):
        return lax.while_loop(lambda x: jnp.abs(x * x - a) > 1e-3, lambda x: (x + a / x) / 2, a)

    squares = RANDOM.uniform(1, 100, 99).astype(np.float32)
    module = mlirlab.from_jax(jax.vmap(root), squares, target=target)
    assert "contract" not in module.stages["map-to-gpu"].text
    np.testing.assert_allclose(module["main"](squares), np.sqrt(squares), atol=1e-3)


def test_a_loop_of_small_steps_is_one_kernel(launches):
    def smooth(x):
        return lax.fori_loop(0, 50, lambda i, v: jnp.tanh(v @ x[:, :5] / 9) + v.mean() / 9 + x[:, i], x[:, 0])

    module = mlirlab.from_jax(smooth, X, target="sim")
    host = module.stages["gpu-kernel-outlining"].text.partition("gpu.module")[0]
    assert launches(module) > 1 and "scf.for" not in host
    np.testing.assert_allclose(module["main"](X), smooth(jnp.asarray(X)), 1e-3)


def test_the_filter_of_a_convolution_is_not_copied(launches):
    def convolve(image, filters):
        return lax.conv_general_dilated(image, filters, (1, 1), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC"))

    image, filters = np.ones((1, 9, 9, 3), np.float32), np.ones((3, 3, 3, 4), np.float32)
    assert launches(mlirlab.from_jax(convolve, image, filters, target="sim")) == 1


def test_distances_and_shortest_paths_take_tiles(target):
    def pairs(a, b):
        return ((a[:, None] - b) ** 2).sum(-1), (a[:, None] + b).min(-1)

    a, b = (RANDOM.uniform(1, 2, (rows, 341)).astype(np.float32) for rows in (70, 91))
    module = mlirlab.from_jax(pairs, a, b, target=target)
    assert len(re.findall(r"workgroup\(%\w+ : memref<2x\d+x\d+xf32", module.stages["map-to-gpu"].text)) == 2
    for found, wanted in zip(module["main"](a, b), pairs(a, b), strict=True):
        np.testing.assert_allclose(found, wanted, 1e-5)


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float16, jnp.int8])
def test_narrow_products_reach_the_tensor_cores(dtype):
    a, wide = np.ones((64, 64), dtype), jnp.int32 if dtype == jnp.int8 else jnp.float32
    for product in (lambda a: a.astype(wide) @ a.astype(wide), lambda a: lax.dot(a, a, preferred_element_type=wide)):
        assert "mma" in mlirlab.from_jax(product, a, target="cuda").stages["ptx"].text


@pytest.mark.parametrize("target", ["vulkan", "cuda"], indirect=True)
def test_a_sort_whose_threads_make_several_elements(target):
    x = RANDOM.integers(0, 99, (61, 9001)).astype(np.float32)
    order, (_, best) = mlirlab.from_jax(lambda x: (x.argsort(0), lax.top_k(x, 21)), x, target=target)["main"](x)
    np.testing.assert_array_equal(order, x.argsort(0, kind="stable"))
    np.testing.assert_array_equal(best, (-x).argsort(1, kind="stable")[:, :21])
