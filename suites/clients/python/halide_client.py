# /// script
# dependencies = ["halide==21.0.0", "numpy==2.2.6"]
# [tool.cardless]
# quick = true
# ///
"""Halide: pipelines scheduled for the GPU, and compiled to PTX by its own LLVM."""

import checks
import halide as hl
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

RANDOM = np.random.default_rng(1)
x, y, xo, yo, xi, yi = (hl.Var(name) for name in ["x", "y", "xo", "yo", "xi", "yi"])


def realize(f: hl.Func, *shape: int, target: str = "host-cuda-cuda_capability_86") -> np.ndarray:
    result = hl.Buffer(f.type(), list(shape[::-1]))
    f.realize(result, hl.Target(target))
    assert result.device_dirty(), "it did not run on the device"
    result.copy_to_host()
    return np.array(result)


def blur_through_shared_memory() -> None:
    image = RANDOM.integers(0, 256, (100, 150), np.uint8)
    edged, rows, blurred = hl.BoundaryConditions.repeat_edge(hl.Buffer(image)), hl.Func(), hl.Func()
    rows[x, y] = hl.u16(edged[x - 1, y]) + edged[x, y] + edged[x + 1, y]
    blurred[x, y] = hl.u8((rows[x, y - 1] + rows[x, y] + rows[x, y + 1]) / 9)
    blurred.gpu_tile(x, y, xo, yo, xi, yi, 16, 8)
    rows.compute_at(blurred, xo).gpu_threads(x, y)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, 1, "edge"), (3, 3))
    assert_array_equal(realize(blurred, 100, 150, target="host-cuda"), windows.sum((2, 3)) // 9)


def vectorised_functions() -> None:
    for kind, tolerance in [(np.float32, 1e-5), (np.float64, 1e-13)]:
        a = RANDOM.random(4096).astype(kind) + 1
        source, f = hl.Buffer(a), hl.Func()
        f[x] = hl.sin(source[x]) * hl.log(source[x]) + hl.pow(source[x], source[4095 - x]) / hl.sqrt(source[x])
        f.split(x, x, yi, 4).vectorize(yi).gpu_tile(x, xo, xi, 64)
        assert_allclose(realize(f, 4096), np.sin(a) * np.log(a) + a ** a[::-1] / np.sqrt(a), tolerance)


def atomic_histogram() -> None:
    values = RANDOM.integers(0, 256, 10000, np.uint8)
    source, r, outer, inner = hl.Buffer(values), hl.RDom([(0, 10000)]), hl.RVar(), hl.RVar()
    for kind in [hl.i32, hl.i64, hl.f32, hl.f64]:
        counts = hl.Func()
        counts[x] = kind(0)
        counts[hl.i32(source[r.x])] += kind(1)
        counts.gpu_tile(x, xo, xi, 32).update().atomic().split(r.x, outer, inner, 100).gpu_blocks(outer).gpu_threads(
            inner
        )
        assert_array_equal(realize(counts, 256), np.bincount(values))


def product_of_bytes() -> None:
    """Halide makes `dp4a` of this."""
    a, b = RANDOM.integers(-128, 128, (2, 32, 64), np.int8)
    left, right, r, product = hl.Buffer(a), hl.Buffer(b), hl.RDom([(0, 64)]), hl.Func()
    product[x, y] = 0
    product[x, y] += hl.i32(left[r.x, y]) * right[r.x, x]
    product.gpu_tile(x, y, xi, yi, 8, 8).update().gpu_tile(x, y, xi, yi, 8, 8).atomic().vectorize(r.x, 4)
    assert_array_equal(realize(product, 32, 32), a.astype(np.int32) @ b.T)


def warp_shuffles() -> None:
    a = RANDOM.random((8, 32), np.float32)
    source, squares, pairs = hl.Buffer(a), hl.Func(), hl.Func()
    squares[x, y] = source[x, y] * source[x, y]
    pairs[x, y] = squares[x, y] - squares[(x + 5) % 32, y]
    pairs.bound(x, 0, 32).gpu_blocks(y).gpu_lanes(x)
    squares.compute_at(pairs, y).store_in(hl.MemoryType.Register).gpu_lanes(x)
    assert_allclose(realize(pairs, 8, 32), a * a - np.roll(a * a, -5, 1), atol=1e-6)


checks.run(blur_through_shared_memory, vectorised_functions, atomic_histogram, product_of_bytes, warp_shuffles)
