#!/usr/bin/env python3
"""The interpreter's instruction rate, and what the checker and the profiler add to a run: processor time on one core."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from bench import cases, driver, on_cuda

# Integer, float and 64-bit arithmetic, a comparison, a select and the loop's own three instructions.
LOOP = """
  mad.lo.u32 x, x, 1664525, y; shr.u32 t, x, 15; xor.b32 x, x, t; add.u32 y, y, x; shl.b32 t, y, 3; and.b32 t, t, 255;
  cvt.rn.f32.u32 g, t; fma.rn.f32 f, f, 0f3F000000, g; mul.rn.f32 g, f, g; add.rn.f32 f, f, 0f3F800000;
  setp.lt.f32 q, f, g; selp.b32 y, y, t, q; mul.wide.u32 v, x, y; add.u64 w, w, v;
  add.u32 n, n, 1; setp.lt.u32 q, n, {rounds}; @q bra again;
"""
ROUNDS, WARPS = 2000, 256


def best_of_three(run):
    def timed():
        start = time.process_time()
        run()
        return time.process_time() - start

    return min(timed() for _ in range(3))


def instruction_rate():
    _, kernel = driver.load(f""".visible .entry probe(.param .u64 out) {{
  .reg .b32 x, y, t, n; .reg .f32 f, g; .reg .b64 v, w, p; .reg .pred q;
  mov.u32 x, %tid.x; mov.u32 y, %ctaid.x; mov.u32 n, 0; mov.f32 f, 0f00000000; mov.u64 w, 0;
  again: {LOOP.format(rounds=ROUNDS)}
  ld.param.u64 p, [out]; st.global.u64 [p], w; st.global.f32 [p+8], f; ret;
}}""")
    out = driver.alloc(16)
    return LOOP.count(";") * ROUNDS * WARPS / best_of_three(lambda: driver.launch(kernel, WARPS // 8, 256, out))


def peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def time_and_memory(case):
    rng = np.random.RandomState(1)
    run, _ = on_cuda(case, rng.rand(case.words).astype(np.float32), rng.randint(0, 1 << 31, case.words, np.int32))
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = peak_bytes()
    run()  # compiles
    seconds = best_of_three(run)
    return seconds, peak_bytes() - before


def in_child(name, **variables):
    command = [sys.executable, __file__, "--child", name]
    environment = os.environ | {"CARDLESS_ENGINE": "jit", "CARDLESS_THREADS": "1"} | variables
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, env=environment, check=True).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="kernels of kernels.txt; all by default")
    parser.add_argument("--lib", help="the libcuda to time")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    options = parser.parse_args()
    kernels = dict(cases(Path(__file__).with_name("kernels.txt")))
    if options.lib:
        os.environ["LIBCUDA"] = options.lib
    if options.child:
        driver.start()
        return print(
            json.dumps(time_and_memory(kernels[options.child]) if options.child in kernels else instruction_rate())
        )
    print(
        f"{in_child('rate', CARDLESS_ENGINE='interpreter') / 1e6:.0f} million warp instructions a second on one core\n"
    )
    print(f"{'ms':18}{'run':>10}{'check':>10}{'ratio':>7}{'extra bytes per byte':>22}{'profile':>10}{'ratio':>7}")
    ratios, findings = [], 0
    for name in options.names or kernels:
        case = kernels[name]
        with tempfile.TemporaryDirectory() as folder:
            profiled, _ = in_child(name, CARDLESS_PROFILE=folder)
        with tempfile.TemporaryDirectory() as folder:
            (plain, plain_bytes), (checked, checked_bytes) = in_child(name), in_child(name, CARDLESS_CHECK=folder)
            records = [json.loads(line) for file in Path(folder).iterdir() for line in file.read_text().splitlines()]
        found = sum(record["finding"]["kind"] != "leak" for record in records if record["finding"])
        buffer_bytes = 4 * (case.out + case.words * sum(f"{buffer}[" in case.body for buffer in "ab"))
        # With small buffers, the allocator's own granularity would be all that shows.
        memory = f"{(checked_bytes - plain_bytes) / buffer_bytes:.1f}" if buffer_bytes >= 1 << 20 else "-"
        ratios.append((checked / plain, profiled / plain))
        findings += found
        checking = f"{1e3 * checked:10.3f}{checked / plain:7.1f}{memory:>22}"
        print(f"{name:18}{1e3 * plain:10.3f}{checking}{1e3 * profiled:10.3f}{profiled / plain:7.1f}", flush=True)
    check, profile = map(statistics.geometric_mean, zip(*ratios))
    print(f"geometric means against `run`: check {check:.2f}, profile {profile:.2f}; {findings} findings")
    sys.exit(findings > 0)


if __name__ == "__main__":
    main()
