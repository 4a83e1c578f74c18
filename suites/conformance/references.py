#!/usr/bin/env python3
"""Checks the libraries against NumPy and SciPy, in the forms that CuPy does not reach. See ../../docs/libraries.md."""

import argparse
import itertools
import os

import driver
import numpy as np
import scipy.linalg
from libraries import DATA_TYPES, Buffer, call, make, noise, pointers
from numpy.testing import assert_allclose, assert_array_equal
from probes import blas, blas_lt, solver, sparse

rng = np.random.RandomState(1)


def same(found, expected, tolerance=1e-9):
    assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def matrix(buffer):
    """Buffers hold matrices by columns."""
    return buffer.get().swapaxes(-1, -2)


def columns(values, kind=None):
    return Buffer(np.swapaxes(values, -1, -2), kind)


def compute_types():
    handle, a, eye = make("cublasCreate_v2"), np.full((16, 16), 1 + 2**-9 + 2**-13, "f4"), np.eye(16, dtype="f4")
    for compute, rounded in [(68, a[0, 0]), (77, 1 + 2**-9), (74, 1 + 2**-9), (75, 1)]:
        assert_array_equal(blas.gemm_ex(handle, a, eye, "f4", compute), rounded)
    terms, ones = np.float16([[2048] + [0] * 15 + [1 / 32] * 256]), np.ones((1, 272), "f2")
    assert (blas.gemm_ex(handle, terms, ones, "f2", 64, "f2"), blas.gemm_ex(handle, terms, ones, "f2", 68)) == (
        2048,
        2056,
    )
    first, second = rng.randint(-128, 128, (2, 8, 2048))
    assert_array_equal(blas.gemm_ex(handle, first.astype("i1"), second.astype("i1"), "i4", 72, "i4"), second @ first.T)


def batches():
    handle, a, b, one = (
        make("cublasCreate_v2"),
        noise(rng, (3, 5, 5), "c16"),
        noise(rng, (3, 5, 2), "c16"),
        np.ones(1, "c16"),
    )
    factors, sides, products = ([columns(member) for member in batch] for batch in (a, b, b))
    call(
        "cublasZgemmBatched",
        handle,
        2,
        0,
        5,
        2,
        5,
        one,
        pointers(factors),
        5,
        pointers(sides),
        5,
        one,
        pointers(products),
        5,
        3,
    )
    same([matrix(member) for member in products], a.conj().swapaxes(1, 2) @ b + b)
    call("cublasZgelsBatched", handle, 0, 5, 3, 2, pointers(factors), 5, pointers(sides), 5, np.zeros(1, "i4"), 0, 3)
    same(matrix(sides[2])[:3], np.linalg.lstsq(a[2, :, :3], b[2], None)[0])


def epilogues():
    a, b, c, bias = noise(rng, (8, 4), "f4"), noise(rng, (4, 3), "f4"), noise(rng, (8, 3), "f4"), noise(rng, 8, "f4")
    layouts, plain = [blas_lt.layout(0, *x.shape) for x in (a, b, c, c)], 2 * a @ b + c / 2
    biased, mask = plain + bias[:, None], Buffer(np.zeros((3, 16), "u1"))
    gelu = biased / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (biased + 0.044715 * biased**3)))
    for number, expected in [(1, plain), (36, gelu), (134, np.maximum(biased, 0)), (152, plain * (biased > 0))]:
        d, vector = columns(c), Buffer(bias)
        given = dict(epilogue=number, bias=vector if number > 1 else 0, aux=mask if number > 128 else 0, aux_ld=128)
        assert blas_lt.matmul([*map(columns, (a, b, c)), d], layouts, **given) == "[0, 0]"
        same(matrix(d), expected, 1e-5)
    same(vector.get(), expected.sum(1), 1e-5)


def eight_bit_floats():
    codes = rng.randint(0x28, 0x40, (2, 16, 16))
    a, b = (1 + codes % 8 / 8) * 2.0 ** (codes // 8 - 7)
    d, amax, layouts = (
        Buffer(np.zeros((16, 16), "f4")),
        Buffer([0], "f4"),
        [blas_lt.layout(kind, 16, 16) for kind in (28, 28, 0, 0)],
    )
    buffers = [Buffer(codes[0], "u1"), Buffer(codes[1], "u1"), d, d]
    assert blas_lt.matmul(buffers, layouts, transa=1, beta=0, a_scale=Buffer([4], "f4"), amax=amax) == "[0, 0]"
    same(matrix(d), 8 * a @ b.T)
    same(amax.get(), d.get().max())


def transforms():
    signal, sizes = noise(rng, (2, 3, 4, 6), "f8"), np.int32([3, 4, 6])
    spectrum, padded = np.fft.rfftn(signal, axes=(1, 2, 3)), Buffer(np.pad(signal, [(0, 0)] * 3 + [(0, 2)]))
    call("cufftExecD2Z", make("cufftPlanMany", 3, sizes, 0, 1, 1, 0, 1, 1, 0x6A, 2), padded, padded)
    same(padded.get().view("c16"), spectrum)
    spread = Buffer(np.zeros((2, 4, 5, 7, 3)))
    plan = make("cufftPlanMany", 3, sizes, np.int32([3, 4, 4]), 1, 48, np.int32([4, 5, 7]), 3, 420, 0x6C, 2)
    call("cufftExecZ2D", plan, padded, spread)
    same(spread.get(), np.pad(72 * signal[..., None], [(0, 0), (0, 1), (0, 1), (0, 1), (0, 2)]))


def reductions():
    run, plain = solver.Solver("Z"), noise(rng, (5, 5), "c16")
    hermitian = plain + plain.conj().T
    for uplo in range(2):
        a, d, e, tau = columns(hermitian), run.reals(5), run.reals(4), Buffer(np.zeros(4, "c16"))
        run("sytrd", uplo=uplo, n=5, A=a, lda=5, d=d, e=e, tau=tau)
        for found, expected in zip(
            [matrix(a), d.get(), e.get(), tau.get()], scipy.linalg.lapack.zhetrd(hermitian, 1 - uplo)
        ):
            same(found, expected)
        run("orgtr", uplo=uplo, n=5, A=a, lda=5, tau=tau)
        same(matrix(a).conj().T @ hermitian @ matrix(a), np.diag(d.get()) + np.diag(e.get(), 1) + np.diag(e.get(), -1))


def factorisations():
    run, lapack = solver.Solver("Z"), scipy.linalg.lapack
    for uplo, triangle in enumerate([np.tril, np.triu]):
        given, plain, b = (
            dict(uplo=uplo, n=6, lda=6, nrhs=2, ldb=6),
            noise(rng, (6, 6), "c16"),
            noise(rng, (6, 2), "c16"),
        )
        symmetric, positive = (plain + plain.T) * (1 - np.eye(6)), plain @ plain.conj().T + np.eye(6)
        a, x, pivots = columns(symmetric), columns(b), Buffer(np.zeros(6, "i4"))
        run("sytrf", A=a, ipiv=pivots, **given)
        factors, expected_pivots, _ = lapack.zsytrf(symmetric, lower=not uplo)
        assert_array_equal(pivots.get(), expected_pivots)
        same(matrix(a), factors)
        run("Xsytrs", A=a, ipiv=Buffer(pivots.get(), "i8"), B=x, **given)
        same(symmetric @ matrix(x), b)
        a = columns(positive)
        assert run("potrf", A=a, **given) == run("potri", A=a, **given) == "status 0, info 0"
        same(triangle(matrix(a)), triangle(np.linalg.inv(positive)))
        for itype in (1, 2, 3):
            a, w, found = columns(plain + plain.conj().T), run.reals(6), np.zeros(1, "i4")
            run(
                "sygvdx",
                itype=itype,
                jobz=1,
                range=1002,
                il=2,
                iu=4,
                A=a,
                B=columns(positive),
                W=w,
                meig=found,
                **given,
            )
            values, vectors = scipy.linalg.eigh(plain + plain.conj().T, positive, type=itype, subset_by_index=(1, 3))
            same(w.get()[: found[0]], values)
            same(abs(matrix(a)[:, :3]), abs(vectors))
    reflectors, tau = lapack.zgeqrf(plain)[:2]
    for side, trans in itertools.product((0, 1), (0, 2)):
        run(
            "ormqr",
            side=side,
            trans=trans,
            m=6,
            n=6,
            k=6,
            A=columns(reflectors),
            lda=6,
            tau=Buffer(tau),
            C=(c := columns(positive)),
            ldc=6,
        )
        same(matrix(c), lapack.zunmqr("LR"[side], "NTC"[trans], reflectors, tau, positive, 64)[0])


def blocks_and_bands():
    given, a, x = sparse.usual("f8"), sparse.thinned(rng, 6, 6, "f8"), noise(rng, 6, "f8")
    handle, description, count = given["handle"], make("cusparseCreateMatDescr"), np.zeros(1, "i4")
    plain, blocks = sparse.compressed(a), (Buffer(np.zeros(36)), sparse.ints([0] * 4), sparse.ints([0] * 9))
    call("cusparseXcsr2bsrNnz", handle, 1, 6, 6, description, *plain[1:], 2, description, blocks[1], count)
    call("cusparseDcsr2bsr", handle, 1, 6, 6, description, *plain, 2, description, *blocks)
    call(
        "cusparseDbsrmv",
        handle,
        1,
        0,
        3,
        3,
        count[0],
        given["alpha"],
        description,
        *blocks,
        2,
        Buffer(x),
        given["beta"],
        y := Buffer(x),
    )
    same(y.get(), 1.5 * a @ x - x / 2)
    system = handle, 1, 1, 3, count[0]
    call("cusparseDbsrsv2_analysis", *system, description, *blocks, 2, info := make("cusparseCreateBsrsv2Info"))
    call("cusparseDbsrsv2_solve", *system, given["alpha"], description, *blocks, 2, info, Buffer(x), y)
    same(np.tril(a).T @ y.get(), 1.5 * x)
    bands = noise(rng, (5, 6), "f8")
    call("cusparseDgpsvInterleavedBatch", handle, 0, 6, *map(Buffer, bands), y := Buffer(x), 1)
    same(sum(band[:, None] * np.eye(6, k=k - 2) for k, band in enumerate(bands)) @ y.get(), x)
    (left, _), (sampled, values) = sparse.dense(bands), sparse.sparse(a)
    sparse.steps("SDDMM", opA=1, matA=left, matB=left, matC=sampled, **given | dict(computeType=DATA_TYPES["f8"]))
    same(values.get(), (1.5 * bands.T @ bands - a / 2)[a != 0])


def incomplete_factorisations():
    given, a = sparse.usual("f8"), sparse.thinned(rng, 7, 7, "f8")
    a += a.T
    for name, product in [
        ("csrilu02", lambda f: (np.tril(f, -1) + np.eye(7)) @ np.triu(f)),
        ("csric02", lambda f: np.tril(f) @ np.tril(f).T),
    ]:
        arrays, factors = sparse.compressed(a), np.zeros((7, 7))
        arguments = (
            given["handle"],
            7,
            np.count_nonzero(a),
            make("cusparseCreateMatDescr"),
            *arrays,
            make(f"cusparseCreate{name.capitalize()}Info"),
        )
        call(f"cusparseD{name}_analysis", *arguments)
        call(f"cusparseD{name}", *arguments)
        factors[a != 0] = arrays[0].get()
        same(product(factors)[a != 0], a[a != 0])


def poisson_variates():
    generator, out = make("curandCreateGenerator", 100), Buffer(np.zeros(10_000, "u4"))
    for mean in (0.3, 7, 5000):
        call("curandGeneratePoisson", generator, out, 10_000, mean)
        assert abs(out.get().mean() - mean) < 0.04 * mean**0.5 and abs(out.get().var() / mean - 1) < 0.1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lib", help="the libcuda.so.1 that the libraries lie beside (default: the loader's)")
    if lib := parser.parse_args().lib:
        os.environ["LIBCUDA"] = lib
    driver.start()
    dense = [compute_types, batches, epilogues, eight_bit_floats, transforms, reductions, factorisations]
    for check in [*dense, blocks_and_bands, incomplete_factorisations, poisson_variates]:
        check()
        print(check.__name__, "agree")


if __name__ == "__main__":
    main()
