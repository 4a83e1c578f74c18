#!/usr/bin/env python3
"""What a short run costs: the first result, compiling, the cache, a long first launch in `auto`, and idling."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from bench import cases, driver, on_cuda

TINY = ".visible .entry probe(.param .u64 out) {{ .reg .b64 p; ld.param.u64 p, [out]; st.global.u32 [p], {}; ret; }}"


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def run_tiny(value):
    out = driver.alloc(4)
    driver.launch(driver.load(TINY.format(value))[1], 1, 1, out)
    assert driver.download(out, 1, np.uint32)[0] == value


def first_result_and_idling():
    driver.library()
    first = timed(lambda: (driver.start(), run_tiny(1)))
    time.sleep(0.1)
    before = time.process_time()
    time.sleep(1)
    return first, time.process_time() - before


def first_launch(case, whole_grid):
    """The time of the first launch and of the second."""
    driver.start()
    if not whole_grid:
        run_tiny(os.getpid())  # never cached, so it loads LLVM
        case.grid = 1
    rng = np.random.RandomState(1)
    run, _ = on_cuda(case, rng.rand(case.words).astype(np.float32), rng.randint(0, 1 << 31, case.words, np.int32))
    driver.call("cuCtxSynchronize")
    return timed(run), timed(run)


def in_child(name, engine, cache, *flags):
    variables = {"CARDLESS_ENGINE": engine, "CARDLESS_CACHE": cache, "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, __file__, "--child", name, *flags]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, env=os.environ | variables, check=True).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="kernels of kernels.txt; all by default")
    parser.add_argument("--lib", help="the libcuda to time")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    parser.add_argument("--whole-grid", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    kernels = dict(cases(Path(__file__).with_name("kernels.txt")))
    if options.lib:
        os.environ["LIBCUDA"] = options.lib
    if options.child:
        case = kernels.get(options.child)
        return print(json.dumps(first_launch(case, options.whole_grid) if case else first_result_and_idling()))
    with tempfile.TemporaryDirectory() as cache:
        first, idle = in_child("tiny", "auto", cache)
    print(f"cuInit to the first result: {1e3 * first:.1f} ms; processor time in an idle second: {1e3 * idle:.2f} ms\n")
    print(f"{'ms':18}{'compile':>12}{'from cache':>12}{'first, auto':>14}{'interpreted':>14}")
    for name in options.names or kernels:
        with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as empty:
            compiling, cached = (np.subtract(*in_child(name, "jit", cache)) for _ in range(2))
            auto, slow = (in_child(name, engine, empty, "--whole-grid")[0] for engine in ("auto", "interpreter"))
        print(f"{name:18}{1e3 * compiling:12.1f}{1e3 * cached:12.1f}{1e3 * auto:14.1f}{1e3 * slow:14.1f}", flush=True)


if __name__ == "__main__":
    main()
