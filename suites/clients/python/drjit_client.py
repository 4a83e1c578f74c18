# /// script
# dependencies = ["drjit==1.5.0", "numpy==2.2.6"]
# [tool.cardless]
# quick = true
# environment = { HOME = "{prefix}" }
# ///
"""Dr.Jit: kernels that it traces into PTX, and the ones that it carries for reductions, scans and sorting."""

import checks
import drjit as dr
import numpy as np
from drjit.cuda import PCG32, Array2f, Array3f, Float16, Float64, TensorXf, Texture2f, Texture3f, UInt32, UInt64
from drjit.cuda.ad import Float
from numpy.testing import assert_allclose, assert_array_equal

RANDOM = np.random.default_rng(1)
A = RANDOM.random(6000, np.float32) + 0.5
WHOLE = RANDOM.integers(1, 1000, 6000, np.uint32)


def functions_and_gradients() -> None:
    x = Float(A)
    dr.enable_grad(x)
    y = dr.sin(x) * dr.exp(x) + dr.log(x) / dr.sqrt(x)
    dr.backward(y)
    assert_allclose(y.numpy(), np.sin(A) * np.exp(A) + np.log(A) / np.sqrt(A), atol=1e-5)
    assert_allclose(x.grad.numpy(), (np.sin(A) + np.cos(A)) * np.exp(A) + (1 - np.log(A) / 2) / A**1.5, 1e-5)
    assert_allclose(dr.atan(Float64(A)).numpy(), np.arctan(A.astype(np.float64)), 1e-14)
    assert_array_equal((Float16(Float(A)) * 3).numpy(), A.astype(np.float16) * 3)
    assert_array_equal((UInt64(UInt32(WHOLE)) << 35).numpy(), WHOLE.astype(np.uint64) << 35)


def reductions_and_scans() -> None:
    w = UInt32(WHOLE)
    assert (dr.sum(w)[0], dr.max(w)[0], dr.count(w > 500)[0]) == (WHOLE.sum(), WHOLE.max(), (WHOLE > 500).sum())
    assert dr.all(w > 0) and not dr.any(w > 1000)
    assert_allclose(dr.dot(Float(A), Float(A))[0], A @ A, 1e-5)
    assert_array_equal(dr.cumsum(w).numpy(), WHOLE.cumsum())
    assert_array_equal(dr.block_sum(w, 30).numpy(), WHOLE.reshape(-1, 30).sum(1))
    assert_array_equal(dr.compress(w % 3 == 0).numpy(), np.flatnonzero(WHOLE % 3 == 0))
    assert_array_equal(dr.sort(w).numpy(), np.sort(WHOLE))


def gathers_and_scatters() -> None:
    index = UInt32(WHOLE) % 16
    assert_array_equal(dr.gather(Float, Float(A), UInt32(WHOLE)).numpy(), A[WHOLE])
    for mode in [dr.ReduceMode.Direct, dr.ReduceMode.Local]:
        sums = dr.zeros(Float, 16)
        dr.scatter_add(sums, Float(A), index, mode=mode)
        assert_allclose(sums.numpy(), np.bincount(WHOLE % 16, A), 1e-5)
    tickets = dr.scatter_inc(dr.zeros(UInt32, 1), dr.zeros(UInt32, 6000))
    assert_array_equal(np.sort(tickets.numpy()), np.arange(6000))


def loops_and_indirect_calls() -> None:
    _, steps = dr.while_loop(
        (UInt32(WHOLE), UInt32(0)),
        lambda n, steps: n != 1,
        lambda n, steps: (dr.select(n & 1 == 0, n // 2, 3 * n + 1), steps + 1),
    )
    n, expected = WHOLE, 0
    while (n != 1).any():
        n, expected = np.where(n == 1, 1, np.where(n & 1, 3 * n + 1, n // 2)), expected + (n != 1)
    assert_array_equal(steps.numpy(), expected)
    targets = [lambda x: x * 2, lambda x: -x, lambda x: x * x]
    for mode in ["symbolic", "evaluated"]:
        chosen = dr.switch(UInt32(WHOLE) % 3, targets, Float(A), mode=mode)
        assert_array_equal(chosen.numpy(), np.choose(WHOLE % 3, [target(A) for target in targets]))


def textures() -> None:
    """The texture unit keeps 8 bits of a weight, so it is near Dr.Jit's own interpolation and not equal to it."""
    for kind, point, shape in [(Texture2f, Array2f, (9, 12, 3)), (Texture3f, Array3f, (5, 6, 7, 1))]:
        texels = TensorXf(RANDOM.random(shape, np.float32))
        where = point(RANDOM.random((len(shape) - 1, 500), np.float32) * 2 - 0.5)
        for wrap in [dr.WrapMode.Clamp, dr.WrapMode.Repeat, dr.WrapMode.Mirror]:
            unit, plain = (kind(texels, use_accel=accelerated, wrap_mode=wrap) for accelerated in [True, False])
            assert_allclose(np.array(unit.eval(where)), np.array(plain.eval(where)), atol=0.01)


def matrices_and_random_numbers() -> None:
    a, b = A[:2400].reshape(40, 60), A[2400:5400].reshape(60, 50)
    assert_allclose((TensorXf(a) @ TensorXf(b)).numpy(), a @ b, 1e-5)
    numbers = PCG32(1, initstate=dr.arange(UInt64, 100), initseq=7).next_uint32()
    assert list(numbers) == [dr.scalar.PCG32(1, initstate=seed, initseq=7).next_uint32() for seed in range(100)]


checks.run(
    functions_and_gradients,
    reductions_and_scans,
    gathers_and_scatters,
    loops_and_indirect_calls,
    textures,
    matrices_and_random_numbers,
)
