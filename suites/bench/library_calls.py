#!/usr/bin/env python3
"""Times the CUDA libraries against NumPy and SciPy, in one run and on as many threads. See ../../docs/libraries.md."""

import argparse
import ctypes as C
import importlib
import os
import sys
import time
from pathlib import Path

import numpy as np
import scipy.fft

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "conformance"))


def best(work, clock, repeats):
    times = []
    for _ in range(repeats + 1):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times[1:])


def products(cuda, size):
    """Each case's name, its call, and NumPy's."""
    handle, values = cuda.make("cublasCreate_v2"), np.random.default_rng(1).standard_normal((size, size)) / 8
    for name, kind, code, compute, scalar in [
        ("sgemm", "f4", 0, 68, "f4"),
        ("dgemm", "f8", 1, 70, "f8"),
        ("half", "f2", 2, 68, "f4"),
        ("bfloat16", "u2", 14, 68, "f4"),
        ("half, with sums in half", "f2", 2, 64, "f2"),
    ]:
        peer = values.astype("f8" if kind == "f8" else "f4")
        a, c = (cuda.Buffer(peer.view("u4") >> 16 if kind == "u2" else values, kind) for _ in range(2))
        scalars, out = (np.ones(1, scalar), np.zeros(1, scalar)), np.empty_like(peer)
        arguments = (
            handle,
            0,
            0,
            size,
            size,
            size,
            scalars[0],
            a,
            code,
            size,
            a,
            code,
            size,
            scalars[1],
            c,
            code,
            size,
            compute,
            -1,
        )
        yield f"{name}, {size}³", lambda: cuda.call("cublasGemmEx", *arguments), lambda: np.matmul(peer, peer, out=out)


def transforms(cuda, size, threads):
    for name, code, kind, peer in [
        ("C2C", 0x29, "c8", scipy.fft.fft2),
        ("Z2Z", 0x69, "c16", scipy.fft.fft2),
        ("R2C", 0x2A, "f4", scipy.fft.rfft2),
    ]:
        values = np.random.default_rng(1).standard_normal((size, size)).astype(kind)
        arguments = (
            cuda.make("cufftPlan2d", size, size, code),
            cuda.Buffer(values),
            cuda.Buffer(np.zeros((size, size), "c16")),
            -1,
        )
        yield (
            f"{name}, {size}²",
            lambda: cuda.call(f"cufftExec{name}", *arguments),
            lambda: peer(values, workers=threads),
        )


def small_product(cuda, wait, clock):
    """Seconds for a 4 by 4 product and the wait for it, with what ctypes adds."""
    handle, a, c = (
        C.c_int64(cuda.make("cublasCreate_v2")),
        *(C.c_int64(cuda.Buffer(np.zeros(16, "f4")).address) for _ in range(2)),
    )
    gemm, one = cuda.library("cublas").cublasSgemm_v2, C.byref(C.c_float(1))

    def thousand():
        for _ in range(1000):
            gemm(handle, 0, 0, 4, 4, 4, one, a, 4, a, 4, one, c, 4)
            wait()

    return best(thousand, clock, 10) / 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lib", required=True, help="the libcuda.so.1 that the libraries lie beside")
    parser.add_argument("--size", type=int, default=2048)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument(
        "--processor-time", action="store_true", help="for a busy machine, with one thread on each side"
    )
    options = parser.parse_args()
    os.environ["LIBCUDA"] = options.lib
    cuda, driver = importlib.import_module("libraries"), importlib.import_module("driver")
    driver.start()
    clock = time.process_time if options.processor_time else time.perf_counter
    threads, wait = (
        int(os.environ.get("CARDLESS_THREADS", len(os.sched_getaffinity(0)))),
        driver.library().cuCtxSynchronize,
    )
    for cases in (products(cuda, options.size), transforms(cuda, options.size, threads)):
        for name, ours, peer in cases:
            mine, theirs = best(lambda: (ours(), wait()), clock, options.repeats), best(peer, clock, options.repeats)
            print(f"{name:32} {1e3 * mine:8.1f} ms, against {1e3 * theirs:8.1f} ms: {mine / theirs:.2f}", flush=True)
    print(f"{'sgemm, 4³':32} {1e6 * small_product(cuda, wait, clock):8.1f} µs")


if __name__ == "__main__":
    main()
