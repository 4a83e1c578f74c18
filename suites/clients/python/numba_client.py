# /// script
# dependencies = ["numba-cuda[cu13]==0.30.4", "numba==0.68.1", "numpy==2.4.6"]
# [tool.cardless]
# quick = true
# ///
"""numba-cuda: kernels written in Python, linked by the driver, checked against NumPy."""

import math

import checks
import numpy as np
from numba import cuda, float32
from numba.cuda.random import create_xoroshiro128p_states, xoroshiro128p_uniform_float32
from numpy.testing import assert_allclose, assert_array_equal

RNG = np.random.default_rng(1)
TILE = 16


def tiled_product():
    @cuda.jit
    def multiply(a, b, out):
        left, right = cuda.shared.array((TILE, TILE), float32), cuda.shared.array((TILE, TILE), float32)
        column, row = cuda.grid(2)
        x, y, total = cuda.threadIdx.x, cuda.threadIdx.y, float32(0)
        for start in range(0, a.shape[1], TILE):
            left[y, x], right[y, x] = a[row, start + x], b[start + y, column]
            cuda.syncthreads()
            for k in range(TILE):
                total += left[y, k] * right[k, x]
            cuda.syncthreads()
        out[row, column] = total

    a, b = RNG.random((64, 48), np.float32), RNG.random((48, 32), np.float32)
    out = cuda.device_array((64, 32), np.float32)
    multiply[(2, 4), (TILE, TILE)](cuda.to_device(a), cuda.to_device(b), out)
    assert_allclose(out.copy_to_host(), a @ b, rtol=1e-5)


def atomics_and_shuffles():
    @cuda.jit
    def count(values, bins, total):
        value = values[cuda.grid(1)]
        cuda.atomic.add(bins, value % 16, 1)
        for distance in (16, 8, 4, 2, 1):
            value += cuda.shfl_down_sync(0xFFFFFFFF, value, distance)
        if cuda.laneid == 0:
            cuda.atomic.add(total, 0, value)

    values = RNG.integers(0, 1000, 32768)
    bins, total = cuda.to_device(np.zeros(16, np.int32)), cuda.to_device(np.zeros(1, np.float64))
    count[128, 256](cuda.to_device(values), bins, total)
    assert_array_equal(bins.copy_to_host(), np.bincount(values % 16))
    assert total[0] == values.sum()


def library_maths():
    @cuda.vectorize(["float32(float32, float32)", "float64(float64, float64)"])
    def wave(x, y):
        return math.exp(-x) * math.sin(y) + math.log1p(x) * math.sqrt(y) + x**y

    for kind, tolerance in ((np.float32, 1e-5), (np.float64, 1e-13)):
        x, y = RNG.random((2, 32768)).astype(kind) * 3
        assert_allclose(
            wave(x, y), np.exp(-x) * np.sin(y) + np.log1p(x) * np.sqrt(y) + x**y, rtol=tolerance, atol=tolerance
        )


def reduction_on_a_stream():
    stream, values = cuda.stream(), cuda.pinned_array(100_000, np.int64)
    values[:] = RNG.integers(-1000, 1000, values.size)
    start, end = cuda.event(timing=True), cuda.event(timing=True)
    start.record(stream)
    total = cuda.reduce(lambda a, b: a + b)(cuda.to_device(values, stream=stream), stream=stream)
    end.record(stream)
    end.synchronize()
    assert total == values.sum() and start.elapsed_time(end) > 0


def random_numbers_in_managed_memory():
    @cuda.jit
    def draw(states, out):
        out[cuda.grid(1)] = xoroshiro128p_uniform_float32(states, cuda.grid(1))

    out = cuda.managed_array(16384, np.float32)
    draw[128, 128](create_xoroshiro128p_states(out.size, seed=1), out)
    cuda.synchronize()
    assert abs(out.mean() - 0.5) < 0.01 and abs(out.var() - 1 / 12) < 0.01


def grid_sync():
    @cuda.jit
    def mirror_rows(rows):
        column, grid = cuda.grid(1), cuda.cg.this_grid()
        for row in range(1, rows.shape[0]):
            rows[row, column] = rows[row - 1, rows.shape[1] - 1 - column] + column
            grid.sync()

    expected = np.zeros((8, 256), np.int32)
    rows = cuda.to_device(expected)
    mirror_rows[4, 64](rows)
    for row in range(1, 8):
        expected[row] = expected[row - 1, ::-1] + np.arange(256)
    assert_array_equal(rows.copy_to_host(), expected)


def linked_cuda_source():
    source = cuda.CUSource('extern "C" __device__ int triple(int *out, int x) { *out = 3 * x; return 0; }')
    triple = cuda.declare_device("triple", "int32(int32)", link=source)

    @cuda.jit
    def apply(values):
        values[cuda.grid(1)] = triple(values[cuda.grid(1)])

    values = cuda.to_device(np.arange(64, dtype=np.int32))
    apply[1, 64](values)
    assert_array_equal(values.copy_to_host(), 3 * np.arange(64))


def exception_in_a_kernel():
    @cuda.jit(debug=True, opt=False)
    def refuse_negatives(values):
        if values[cuda.grid(1)] < 0:
            raise ValueError("negative")

    with np.testing.assert_raises_regex(ValueError, r"tid=\[0, 0, 5\].*negative"):
        refuse_negatives[1, 8](cuda.to_device(np.array([0, 1, 2, 3, 4, -5, 6, 7])))


checks.run(
    tiled_product,
    atomics_and_shuffles,
    library_maths,
    reduction_on_a_stream,
    random_numbers_in_managed_memory,
    grid_sync,
    linked_cuda_source,
    exception_in_a_kernel,
)
