#!/usr/bin/env python3
"""Run the random kernels that crates/exec/tests/random_kernels saved, and compare with the saved outputs."""

import argparse
import ast
import os
import re
import sys
from pathlib import Path

import driver
import numpy as np


def agrees(path, source):
    text, expected = path.read_text(), np.fromfile(path.with_suffix(".out"), np.uint32)
    grid, block = map(ast.literal_eval, re.match(r"// grid (\[.*\]) block (\[.*\])", text).groups())
    module, kernel = driver.load(text)
    out = driver.upload(np.zeros_like(expected))
    driver.launch(kernel, grid, block, source, out)
    wrong = np.flatnonzero(driver.download(out, expected.shape, expected.dtype) != expected)
    driver.call("cuMemFree_v2", out)
    driver.call("cuModuleUnload", module)
    if wrong.size:
        print(f"{path.name}: {wrong.size} of {expected.size} words differ, the first at {wrong[0]}", flush=True)
    return not wrong.size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--lib", type=Path, help="the libcuda to use (default: libcuda.so.1 from the loader's path)")
    options = parser.parse_args()
    if options.lib:
        os.environ["LIBCUDA"] = str(options.lib.resolve())
    if not (paths := sorted(options.folder.glob("*.ptx"))):
        sys.exit(f"{options.folder} holds no kernel")
    driver.start()
    source = driver.upload(np.fromfile(options.folder / "input", np.uint8))
    agreeing = sum(agrees(path, source) for path in paths)
    print(f"{agreeing}/{len(paths)} agree")
    sys.exit(agreeing != len(paths))


if __name__ == "__main__":
    main()
