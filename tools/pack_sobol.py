#!/usr/bin/env python3
"""Packs Joe and Kuo's direction numbers for cuRAND's Sobol generators: pack_sobol.py _sobol_direction_numbers.npz"""

import sys
from pathlib import Path

import numpy as np

DIMENSIONS = 20_000
PACKED = Path(__file__).resolve().parents[1] / "crates/libraries/curand/joe-kuo/directions.bin"


def inner_bits(number: int, count: int) -> str:
    """The `count` bits above the lowest, which is always set."""
    return "".join(str(number >> bit & 1) for bit in range(count, 0, -1))


def main() -> None:
    table, bits = np.load(sys.argv[1]), []
    for polynomial, initial in zip(table["poly"][1:DIMENSIONS].tolist(), table["vinit"][1:].tolist(), strict=False):
        degree = polynomial.bit_length() - 1
        bits += [f"{degree:05b}", inner_bits(polynomial, degree - 1), *map(inner_bits, initial, range(degree))]
    PACKED.write_bytes(np.packbits(np.frombuffer("".join(bits).encode(), np.uint8) & 1).tobytes())


if __name__ == "__main__":
    main()
