#!/usr/bin/env python3
"""Time a product of 16-bit matrices through wmma, mma.sync and wgmma, against NumPy's in single precision."""

import argparse
import os
import sys
import time
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "conformance"))
import driver  # noqa: E402

TYPES = {"f16": "half", "bf16": "__nv_bfloat16"}
COLUMNS_PER_BLOCK = {"wmma": 16, "mma": 64, "wgmma": 64}


def best_time(work, clock, repeats):
    work()
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def factor(rng, kind, size):
    """The bits of a matrix, and their values."""
    values = rng.standard_normal((size, size), np.float32)
    if kind == "f16":
        return values.astype(np.float16), values.astype(np.float16).astype(np.float32)
    bits = values.view(np.uint32) >> 16
    return bits.astype(np.uint16), (bits << 16).view(np.float32)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lib", required=True, type=Path, help="the libcuda to time")
    parser.add_argument("--size", type=int, default=1024, help="a multiple of 64")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--processor-time", action="store_true", help="for a busy machine, with one thread each")
    options = parser.parse_args()
    os.environ["LIBCUDA"] = str(options.lib.resolve())
    size, clock = options.size, time.process_time if options.processor_time else time.perf_counter
    driver.start()
    print(f"{'':12}{'ms':>8}{'NumPy ms':>10}{'ratio':>7}")
    for kind, name in TYPES.items():
        source = f'#define T {name}\n#define TYPE "{kind}"\n' + (HERE / "matrices.cu").read_text()
        module = driver.make("cuModuleLoadData", driver.compile_cuda(source, "-arch=compute_90a"))
        rng = np.random.default_rng(1)
        (a_bits, a), (b_bits, b) = factor(rng, kind, size), factor(rng, kind, size)
        factors, results = (driver.upload(a_bits), driver.upload(b_bits)), []
        for method, columns in COLUMNS_PER_BLOCK.items():
            kernel, c = driver.make("cuModuleGetFunction", module, f"by_{method}"), driver.alloc(4 * size * size)
            grid = size // columns, size // 64
            ours = best_time(lambda: driver.launch(kernel, grid, 128, *factors, c, size), clock, options.repeats)
            theirs = best_time(lambda: a @ b.T, clock, options.repeats)
            results.append(driver.download(c, (size, size), np.float32))
            if not (np.array_equal(results[0], results[-1]) and np.allclose(results[0], a @ b.T, atol=1e-5 * size)):
                sys.exit(f"{method} gives a wrong product of {kind}")
            print(f"{method:6}{kind:6}{1e3 * ours:8.0f}{1e3 * theirs:10.1f}{ours / theirs:7.1f}")
            time.sleep(0.2)  # NumPy's threads spin for a while


if __name__ == "__main__":
    main()
