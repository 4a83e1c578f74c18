# /// script
# dependencies = ["absl-py", "jax[cuda13]==0.10.2"]
# ///
"""JAX, against its own CPU back end."""

import checks
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import triton as pltriton
from numpy.testing import assert_allclose

jax.config.update("jax_default_matmul_precision", "highest")
a, b = np.random.default_rng(1).standard_normal((2, 32, 32), dtype=np.float32)


def agree(function, *inputs: np.ndarray) -> None:
    ours, theirs = (jax.jit(function)(*jax.device_put(inputs, jax.devices(kind)[0])) for kind in ("gpu", "cpu"))
    jax.tree.map(lambda x, y: assert_allclose(x, y, atol=2e-4, rtol=2e-4), ours, theirs)


def is_the_default() -> None:
    assert jnp.ones(3).device.platform == "gpu" and jax.device_count() == 2


def gradient() -> None:
    agree(jax.value_and_grad(lambda w, x: jax.nn.log_softmax(jnp.tanh(x @ w)).mean()), a, b)


def products() -> None:
    def multiply(x, y):
        small = (x * 4).astype(jnp.int8)
        narrow = [small.astype(dtype) for dtype in (jnp.float8_e4m3fn, jnp.bfloat16, jnp.float16)]
        exact = [lax.dot(small, small, preferred_element_type=jnp.int32)]
        exact += [lax.dot(each, each, preferred_element_type=jnp.float32) for each in narrow]
        batched = jnp.einsum("bij,bkj->bik", x.reshape(4, 8, 32), y.reshape(4, 8, 32))
        return exact, batched, jax.nn.gelu(x @ y + y[0]), jax.nn.relu(x @ y.T + y[1]), x @ y + x, (x + 1j) @ (y - 2j)

    agree(multiply, a, b)
    agree(jax.grad(lambda w, x: jax.nn.gelu(x @ w + x[0]).sum()), a, b)


def scan_and_sort() -> None:
    agree(lambda x: (lax.scan(lambda s, row: (s / 2 + row, s.sum()), x[0], x), jnp.sort(x), x.ravel().argsort()), a)


def random() -> None:
    agree(lambda x: x + jax.random.normal(jax.random.key(3), x.shape), a)


def convolution() -> None:
    loss = jax.value_and_grad(lambda x, w: jnp.sin(lax.conv(x, w, (1, 1), "SAME")).sum(), (0, 1))
    agree(loss, a.reshape(2, 8, 8, 8), b.ravel()[:288].reshape(4, 8, 3, 3) / 8)


def linear_algebra() -> None:
    def factor(x, y):
        positive = x @ x.T / 32 + jnp.eye(32)
        values = jnp.linalg.eigvalsh(positive), jnp.linalg.svdvals(x), abs(jnp.linalg.qr(positive).R)
        return jnp.linalg.cholesky(positive), jnp.linalg.solve(positive, y), values

    agree(factor, a, b)


def fft() -> None:
    agree(lambda x: (jnp.fft.fft2(x), jnp.fft.irfft(jnp.fft.rfft(x) / 2)), a)


def pallas() -> None:
    def kernel(x, y, out):
        out[...] = jnp.exp(x[...]) + y[...]

    rows = pl.BlockSpec((8, 32), lambda i: (i, 0))
    # Through Triton, and through Mosaic GPU.
    for options in [{"compiler_params": pltriton.CompilerParams()}, {}]:
        shape = jax.ShapeDtypeStruct(a.shape, a.dtype)
        call = pl.pallas_call(kernel, shape, grid=(4,), in_specs=[rows, rows], out_specs=rows, **options)
        assert_allclose(call(a, b), np.exp(a) + b, rtol=1e-5, atol=1e-5)


def two_devices() -> None:
    assert_allclose(jax.pmap(lambda x: lax.psum(x, "i"), "i")(np.stack([a, b])), [a + b, a + b])


checks.run(
    is_the_default, gradient, products, scan_and_sort, random, convolution, linear_algebra, fft, pallas, two_devices
)
