#!/usr/bin/env python3
"""Draw the benchmark's ratios: `suites/bench/bench.py ... | tools/chart.py > docs/performance.svg`."""

import re
import sys
from collections.abc import Iterable, Iterator

LEFT, TOP, ROW = 140, 46, 22
PIXELS_PER_RATIO = 180
TICKS = [0.0, 0.5, 1.0, 1.5]


def ratios(lines: Iterable[str]) -> list[tuple[float, str]]:
    rows = (re.fullmatch(r"(\w+)(?: +(?:[\d.]+|inf))+ +([\d.]+)\s*", line) for line in lines)
    return sorted((float(row[2]), row[1]) for row in rows if row)


def text(x: float, y: float, anchor: str, words: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def shapes(bars: list[tuple[float, str]]) -> Iterator[str]:
    bottom = TOP + ROW * len(bars)
    width = LEFT + PIXELS_PER_RATIO * max(TICKS[-1], bars[-1][0]) + 50
    yield f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{bottom + 30}"'
    yield ' font-family="sans-serif" font-size="13" fill="#222">'
    yield '<rect width="100%" height="100%" fill="#fff"/>'
    yield text(LEFT, 22, "start", "Time against the fastest peer in the run (lower is better)")
    for tick in TICKS:
        x = LEFT + PIXELS_PER_RATIO * tick
        yield f'<path d="M{x:.0f} {TOP - 8}V{bottom}" stroke="{"#222" if tick == 1 else "#ddd"}"/>'
        yield text(x, bottom + 18, "middle", f"{tick:g}")
    for row, (ratio, name) in enumerate(bars):
        y, length = TOP + ROW * row, PIXELS_PER_RATIO * ratio
        yield text(LEFT - 8, y + 12, "end", name)
        yield f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="16" fill="#2a6fb0"/>'
        yield text(LEFT + length + 5, y + 12, "start", f"{ratio:.2f}")
    yield "</svg>"


def main() -> None:
    if not (bars := ratios(sys.stdin)):
        sys.exit("standard input holds no row of the benchmark")
    print(*shapes(bars), sep="\n")


if __name__ == "__main__":
    main()
