"""Programs that are large enough to keep a GPU busy, so that kernels take their time, and not the call."""

import jax
import jax.numpy as jnp
from jax import lax

from .program import integers, normal, program, uniform, weights
from .routines import positive_definite

CHANNELS_LAST = ("NHWC", "HWIO", "NHWC")


def in_bf16(formula, left, right):
    return jnp.einsum(formula, left.astype(jnp.bfloat16), right.astype(jnp.bfloat16), preferred_element_type="f4")


@program(normal(16, 57, 57, 96), weights(3, 3, 96, 160))
def wide_convolution(images, filters):
    return jax.nn.relu(lax.conv_general_dilated(images, filters, (1, 1), "SAME", None, None, CHANNELS_LAST))


@program(normal(32, 57, 57, 144), normal(5, 5, 1, 144))
def depthwise_gradient(images, filters):
    def loss(images, filters):
        return (lax.conv_general_dilated(images, filters, (1, 1), "SAME", None, None, CHANNELS_LAST, 144) ** 2).mean()

    return jax.grad(loss, (0, 1))(images, filters)


@program(normal(32, 111, 111, 64))
def pooling_gradient(images):
    def loss(images):
        return (lax.reduce_window(images, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME") ** 2).sum()

    return jax.grad(loss)(images)


@program(normal(8, 12, 509, 64), normal(8, 12, 509, 64), uniform(8, 12, 509, 64))
def attention_in_bf16(queries, keys, values):
    return in_bf16("bhqk,bhkd->bhqd", jax.nn.softmax(in_bf16("bhqd,bhkd->bhqk", queries, keys) / 8), values)


@program(integers(1021, 1531, below=100, dtype="i1"), integers(1531, 1201, below=100, dtype="i1"))
def product_of_bytes(left, right):
    return lax.dot(left, right, preferred_element_type=jnp.int32)


@program(normal(20011, 8, 16), integers(300007, below=20011), integers(300007, below=20011))
def message_gradient(features, sources, targets):
    def loss(features):
        scores = jnp.exp((features[sources] * features[targets]).mean(-1))
        shares = scores / jax.ops.segment_sum(scores, targets, 20011)[targets]
        return (jax.ops.segment_sum(shares[..., None] * features[sources], targets, 20011) ** 2).sum()

    return jax.grad(loss)(features)


@program(normal(2001, 2001))
def periodic_diffusion(field):
    def step(_, u):
        return u + 0.1 * (sum(jnp.roll(u, shift, axis) for shift in (1, -1) for axis in (0, 1)) - 4 * u)

    return lax.fori_loop(0, 10, step, field)


@program(normal(2517, 1003))
def ranked_returns(returns):
    return (jnp.argsort(jnp.argsort(returns)) * returns).mean(1)


@program(normal(8000009))
def huge_argsort(values):
    return jnp.argsort(values)


@program(normal(2048, 2048))
def round_trip_fft(image):
    return jnp.fft.irfft2(jnp.fft.rfft2(image) * 0.5)


@program(positive_definite(1500), normal(1500, 3))
def large_system(matrix, rights):
    return jnp.linalg.solve(matrix, rights)


@program(positive_definite(2001))
def large_cholesky(matrix):
    return jnp.linalg.cholesky(matrix)


@program(normal(2000, 300))
def large_qr(matrix):
    return jnp.linalg.qr(matrix, "r")


@program(uniform(300, 501, low=3, high=4), normal(300, 501, 1))
def implicit_steps(diagonals, rights):
    ones = jnp.ones_like(diagonals)
    return lax.linalg.tridiagonal_solve(ones.at[:, 0].set(0), diagonals, ones.at[:, -1].set(0), rights)


@program(positive_definite(4001, 6))
def small_spectra(matrices):
    return jnp.linalg.eigvalsh(matrices)


@program(positive_definite(300, 24))
def inverse_roots(matrices):
    values, vectors = jnp.linalg.eigh(matrices)
    return (vectors / jnp.sqrt(values)[:, None]) @ vectors.mT


@program(positive_definite(500))
def large_spectrum(matrix):
    return jnp.linalg.eigvalsh(matrix)
