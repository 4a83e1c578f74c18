#!/usr/bin/env python3
"""On a GPU: save what the special function unit answers, for fit.py. Usage: sweep.py FOLDER. It needs CuPy."""

import bz2
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint32]
FRACTIONS = 1 << 23
TURNS_PER_RADIAN = float(np.float32(1 / (2 * np.pi)))


def binades(exponent: int, count: int) -> Words:
    """Every single from 2^exponent on, for `count` exponents."""
    return np.arange((127 + exponent) << 23, (127 + exponent + count) << 23, dtype=np.uint32)


def quarter_turn() -> Words:
    """For each multiple of 2^-25 turns, the least angle that reaches it."""
    exact = np.arange(FRACTIONS) * 2.0**-25 / TURNS_PER_RADIAN
    nearest = exact.astype(np.float32)
    return nearest.view(np.uint32) + (nearest < exact).astype(np.uint32)


SWEEPS: dict[str, Callable[[], Words]] = {
    "rcp.approx.ftz.f32": lambda: binades(0, 1),
    "rsqrt.approx.ftz.f32": lambda: binades(0, 2),
    "sqrt.approx.ftz.f32": lambda: binades(0, 2),
    "ex2.approx.ftz.f32": lambda: binades(0, 1),
    "lg2.approx.ftz.f32": lambda: binades(0, 1),
    "sin.approx.ftz.f32": quarter_turn,
    "tanh.approx.f32": lambda: binades(-9, 13),
}


def answers(instruction: str, inputs: Words) -> Words:
    import cupy  # type: ignore[import-not-found]

    kernel = cupy.ElementwiseKernel("uint32 x", "uint32 y", f'asm("{instruction} %0, %1;" : "=r"(y) : "r"(x))')
    return np.asarray(kernel(cupy.asarray(inputs)).get())


def save(path: Path, words: Words) -> None:
    """Differences, a byte of each at a time, shrink to about two bits a word."""
    planes = np.diff(words, prepend=np.uint32(0)).view(np.uint8).reshape(-1, 4).T.ravel()
    with ThreadPoolExecutor() as pool:
        path.write_bytes(b"".join(pool.map(bz2.compress, np.array_split(planes, 256))))


def load(path: Path) -> Words:
    planes = np.frombuffer(bz2.decompress(path.read_bytes()), np.uint8).reshape(4, -1)
    return np.cumsum(planes.T.ravel().view(np.uint32), dtype=np.uint32)


if __name__ == "__main__":
    for name, sweep in SWEEPS.items():
        save(Path(sys.argv[1], f"{name}.bz2"), answers(name, sweep()))
