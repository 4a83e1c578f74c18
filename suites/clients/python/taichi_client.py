# /// script
# dependencies = ["numpy==2.2.6", "taichi==1.7.4"]
# [tool.cardless]
# environment = { TI_ENABLE_FALLBACK = "0", TI_OFFLINE_CACHE = "0", TI_SKIP_VERSION_CHECK = "ON" }
# ///
"""Taichi, whose own runtime (allocators, locks and lists) also runs on the device."""

import checks
import numpy as np
import taichi as ti
from numpy.testing import assert_allclose, assert_array_equal

ti.init(arch=ti.cuda)
assert ti.lang.impl.current_cfg().arch == ti.cuda
RANDOM = np.random.default_rng(1)


def stencil_with_block_local_storage() -> None:
    old, new = ti.field(ti.f32), ti.field(ti.f32)
    # A block stages its halo unchecked, so the active ones keep away from the edge.
    ti.root.pointer(ti.ij, 6).dense(ti.ij, 16).place(old, new)

    @ti.kernel
    def relax(start: ti.types.ndarray()):
        for i, j in start:
            old[i + 16, j + 16] = start[i, j]
        ti.block_local(old)
        for i, j in old:
            new[i, j] = (old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1]) / 4

    a = RANDOM.random((64, 64), np.float32)
    relax(a)
    assert_allclose(new.to_numpy()[17:79, 17:79], (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:]) / 4, 1e-6)


def reductions_and_atomics() -> None:
    bins = ti.ndarray(ti.i32, 16)

    @ti.kernel
    def summarise(values: ti.types.ndarray(), bins: ti.types.ndarray()) -> ti.types.vector(2, ti.f64):
        total, largest = ti.f64(0.0), ti.f32(0.0)
        for i in values:
            total += values[i]
            ti.atomic_max(largest, values[i])
            bins[int(values[i] * 16)] += 1
        return ti.Vector([total, largest])

    values = RANDOM.random(20000, np.float32)
    assert_allclose(summarise(values, bins).to_numpy(), [values.sum(dtype=np.float64), values.max()], 1e-12)
    assert_array_equal(bins.to_numpy(), np.bincount((values * 16).astype(int)))


def sparse_grids_and_lists() -> None:
    cells, items = ti.field(ti.i32), ti.field(ti.i32)
    blocks = ti.root.pointer(ti.ij, 16)
    blocks.bitmasked(ti.ij, 8).place(cells)
    ti.root.dense(ti.i, 8).dynamic(ti.j, 1024, chunk_size=32).place(items)

    @ti.kernel
    def scatter(points: ti.types.ndarray()):
        for p in range(points.shape[0]):
            cells[points[p, 0], points[p, 1]] += 1
            items[points[p, 0] % 8].append(p)

    @ti.kernel
    def active() -> ti.i32:
        count = 0
        for _ in ti.grouped(cells):
            count += 1
        return count

    @ti.kernel
    def sum_lists(sums: ti.types.ndarray()):
        for i, j in items:
            sums[i] += items[i, j]

    points, sums = RANDOM.integers(0, 128, (1000, 2), np.int32), np.zeros(8, np.int32)
    scatter(points)
    sum_lists(sums)
    assert active() == len(np.unique(points, axis=0))
    assert_array_equal(sums, np.bincount(points[:, 0] % 8, np.arange(1000)))
    blocks.deactivate_all()
    assert active() == 0


def matrices_and_gradients() -> None:
    matrices, singular = ti.Matrix.field(3, 3, ti.f32, 100), ti.Vector.field(3, ti.f32, 100)
    x, loss = ti.field(ti.f32, 100, needs_grad=True), ti.field(ti.f32, (), needs_grad=True)

    @ti.kernel
    def decompose():
        for i in matrices:
            _, s, _ = ti.svd(matrices[i])
            singular[i] = ti.abs(ti.Vector([s[0, 0], s[1, 1], s[2, 2]]))

    @ti.kernel
    def measure():
        for i in x:
            loss[None] += ti.sin(x[i]) * ti.exp(x[i])

    m, v = RANDOM.random((100, 3, 3), np.float32), RANDOM.random(100, np.float32)
    matrices.from_numpy(m)
    x.from_numpy(v)
    decompose()
    with ti.ad.Tape(loss):
        measure()
    assert_allclose(singular.to_numpy(), np.linalg.svd(m, compute_uv=False), atol=1e-3)
    assert_allclose(x.grad.to_numpy(), (np.sin(v) + np.cos(v)) * np.exp(v), 1e-5)


def warps_halves_and_random_numbers() -> None:
    scanned, halves, samples = ti.field(ti.i32, 5000), ti.field(ti.f16, 64), ti.field(ti.f32, 20000)

    @ti.kernel
    def fill():
        for i in range(640):
            halves[i % 64] += ti.f16(i % 64) / 4
        for i in samples:
            samples[i] = ti.random()

    whole = RANDOM.integers(0, 100, 5000, np.int32)
    scanned.from_numpy(whole)
    ti.algorithms.PrefixSumExecutor(5000).run(scanned)
    fill()
    assert_array_equal(scanned.to_numpy(), whole.cumsum())
    assert_array_equal(halves.to_numpy(), np.arange(64) * 2.5)
    assert_allclose([samples.to_numpy().mean(), samples.to_numpy().var()], [1 / 2, 1 / 12], 0.03)


checks.run(
    stencil_with_block_local_storage,
    reductions_and_atomics,
    sparse_grids_and_lists,
    matrices_and_gradients,
    warps_halves_and_random_numbers,
)
