#!/usr/bin/env python3
"""How time falls with more threads, and how time and memory grow with the grid."""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

from bench import cases, driver, in_child

COMPUTE_BOUND = ["matmul", "nbody", "mandelbrot", "black_scholes", "hash", "texture_rotate", "texture_raymarch"]
BLOCKS = 100_000
# It stores almost never, so that the grid's size is all that changes.
SPIN = """extern "C" __global__ void probe(unsigned* out) {
  unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
  for (int round = 0; round < 16; round++) x = (x ^ x >> 15) * 0x2c1b3c6du + round;
  if (x == 0) *out = 1;
}"""


def time_and_peak_kib(blocks):
    driver.start()
    (_, kernel), out, times = driver.load(driver.compile_cuda(SPIN)), driver.alloc(4), []
    for _ in range(6):
        start = time.perf_counter()
        driver.launch(kernel, blocks, 256, out)
        times.append(time.perf_counter() - start)
    return min(times), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def with_blocks(blocks):
    return json.loads(subprocess.check_output([sys.executable, __file__, "--blocks", str(blocks)]))


def with_threads(name, threads, kernels):
    os.environ["CARDLESS_THREADS"] = str(threads)
    return min(result["seconds"] for _ in range(2) for result in in_child("cuda", name, kernels))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lib", help="the libcuda to time")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="to compare with one")
    parser.add_argument("--blocks", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.lib:
        os.environ["LIBCUDA"] = options.lib
    if options.blocks:
        return print(json.dumps(time_and_peak_kib(options.blocks)))
    with_blocks(BLOCKS)  # fills the cache, so that neither run below loads LLVM
    for blocks in BLOCKS, 10 * BLOCKS:
        seconds, peak = with_blocks(blocks)
        print(f"{blocks:9,} blocks: {1e3 * seconds:.1f} ms, {peak / 1024:.1f} MiB at the peak")
    kernels = Path(__file__).with_name("kernels.txt")
    print(f"\n{'ms':18}{'1 thread':>12}{f'{options.threads} threads':>12}{'ratio':>8}")
    for name in (name for name, _ in cases(kernels) if name in COMPUTE_BOUND):
        one, many = (with_threads(name, threads, kernels) for threads in (1, options.threads))
        print(f"{name:18}{1e3 * one:12.3f}{1e3 * many:12.3f}{one / many:8.2f}", flush=True)


if __name__ == "__main__":
    main()
