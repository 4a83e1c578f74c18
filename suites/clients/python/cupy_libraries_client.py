# /// script
# dependencies = [
#     "cupy-cuda13x==14.2.0",
#     "numpy==2.2.6",
#     "scipy==1.15.3",
#     "nvidia-cuda-nvrtc==13.0.88",
#     "nvidia-cuda-runtime==13.0.96",
# ]
# [tool.cardless]
# environment = { CUPY_CACHE_DIR = "{prefix}/kernel-cache" }
# ///
"""CuPy's linear algebra, transforms, random numbers and sparse matrices against NumPy's and SciPy's.

None of NVIDIA's libraries is installed, so each call ends in cardless's.
"""

import checks
import cupy as cp
import cupyx.scipy.linalg
import cupyx.scipy.sparse as cusparse
import cupyx.scipy.sparse.linalg
import numpy as np
import scipy.linalg
import scipy.sparse
import scipy.stats

random = np.random.default_rng(1)
KINDS = (np.float32, np.complex128)


def noise(kind, *shape):
    real, imaginary = random.standard_normal((2, *shape))
    return (real + 1j * imaginary if np.dtype(kind).kind == "c" else real).astype(kind)


def same(found, expected):
    found = cp.asnumpy(found)
    assert found.shape == np.shape(expected), (found.shape, np.shape(expected))
    assert np.abs(found - expected).max() <= 1000 * np.finfo(found.dtype).eps * np.abs(expected).max()


def agree(name, *arguments, **options):
    """Compares the function of this name in CuPy and in NumPy."""
    results = []
    for module, convert in [(cp, cp.asarray), (np, np.asarray)]:
        for part in name.split("."):
            module = getattr(module, part)
        result = module(*map(convert, arguments), **options)
        results.append(result if isinstance(result, tuple) else (result,))
    for found, expected in zip(*results):
        same(found, expected)


def products() -> None:
    for kind in KINDS:
        a, b = noise(kind, 3, 70, 50), noise(kind, 3, 50, 60)
        agree("matmul", a, b)
        agree("dot", a[0], b[0])
        agree("dot", a[0].T, a[1, :, 0])
    a = noise(np.float16, 40, 40)
    assert np.allclose((cp.asarray(a) @ cp.asarray(a)).get(), a @ a, atol=0.02)


def systems() -> None:
    for kind in KINDS:
        a, b = noise(kind, 2, 60, 60) + 20 * np.eye(60, dtype=kind), noise(kind, 2, 60, 3)
        for matrix, sides in [(a, b), (a[0], b[0])]:
            agree("linalg.solve", matrix, sides)
            agree("linalg.inv", matrix)
            agree("linalg.slogdet", matrix)
            agree("linalg.cholesky", matrix @ matrix.conj().swapaxes(-1, -2))
            agree("linalg.qr", matrix[..., :50])
        same(cp.linalg.lstsq(cp.asarray(a[0, :, :9]), cp.asarray(b[0]), None)[0], np.linalg.lstsq(a[0, :, :9], b[0])[0])
        same(cupyx.scipy.linalg.lu_factor(cp.asarray(a[0]))[0], scipy.linalg.lu_factor(a[0])[0])
        solved = cupyx.scipy.linalg.solve_triangular(cp.asarray(a[0]), cp.asarray(b[0]))
        same(solved, scipy.linalg.solve_triangular(a[0], b[0]))


def spectra() -> None:
    for kind in KINDS:
        for a in (noise(kind, 55, 55), noise(kind, 3, 8, 8)):
            hermitian = a + a.conj().swapaxes(-1, -2)
            agree("linalg.eigvalsh", hermitian)
            values, vectors = map(cp.asnumpy, cp.linalg.eigh(cp.asarray(hermitian)))
            same(hermitian @ vectors, vectors * values[..., None, :])
            agree("linalg.svd", a[..., :5], compute_uv=False)
            u, s, vh = map(cp.asnumpy, cp.linalg.svd(cp.asarray(a[..., :5, :]), full_matrices=False))
            same(u * s[..., None, :] @ vh, a[..., :5, :])
            values, vectors = map(cp.asnumpy, cp.linalg.eig(cp.asarray(a)))
            same(a @ vectors, vectors * values[..., None, :])


def transforms() -> None:
    for kind in (np.complex64, np.complex128):
        a = noise(kind, 6, 35, 64)
        for name in ("fft", "ifft", "fft2", "ifftn", "irfft", "irfft2"):
            agree(f"fft.{name}", a)
        for name in ("rfft", "rfft2", "rfftn"):
            agree(f"fft.{name}", a.real[..., :63])
        agree("fft.fft", a, axis=1)
        agree("fft.fftn", a, axes=(0, 1))


def random_numbers() -> None:
    state = cp.random.RandomState(7)
    for sample, law in [(state.rand(20_000), "uniform"), (state.standard_normal(20_001, cp.float32), "norm")]:
        assert scipy.stats.kstest(sample.get(), law).pvalue > 0.001
    assert scipy.stats.kstest(state.lognormal(0, 1, 20_000).get(), "lognorm", (1,)).pvalue > 0.001
    assert (cp.random.RandomState(7).rand(9) == cp.random.RandomState(7).rand(9)).all()
    assert sorted(state.permutation(100).tolist()) == list(range(100))


def sparse() -> None:
    for kind in KINDS:
        a, b = (noise(kind, 40, 40) * (random.random((40, 40)) < 0.1) + 5 * np.eye(40, dtype=kind) for _ in range(2))
        x, dense = noise(kind, 40), noise(kind, 40, 3)
        for form in (cusparse.csr_matrix, cusparse.csc_matrix, cusparse.coo_matrix):
            first, second = form(cp.asarray(a)), form(scipy.sparse.coo_matrix(b))
            same(first @ cp.asarray(x), a @ x)
            same(first.T @ cp.asarray(dense), a.T @ dense)
            same((first @ second).toarray(), a @ b)
            same((first - second.T).toarray(), a - b.T)
            same(first.tocsc().tocoo().tocsr().toarray(), a)
        first = cusparse.csr_matrix(cp.asarray(a))
        same(cusparse.linalg.spsolve(first, cp.asarray(x)), np.linalg.solve(a, x))
        lower = cusparse.csr_matrix(cp.asarray(np.tril(a)))
        # CuPy widens a solution that it has computed in single precision.
        same(
            cusparse.linalg.spsolve_triangular(lower, cp.asarray(dense)).astype(kind),
            np.linalg.solve(np.tril(a), dense),
        )


checks.run(products, systems, spectra, transforms, random_numbers, sparse)
