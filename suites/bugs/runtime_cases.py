#!/usr/bin/env python3
"""The CUDA C++ programs of `programs/`, on the runtime API: `score.py CARDLESS --cases runtime_cases.py`."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent / "programs"
CASES: dict[str, tuple[str | None, Path, bool]] = {
    name: (kind or None, file, kind in ("barrier", "deadlock") or macro.endswith("HANG"))
    for file in sorted(PROGRAMS.glob("*.cu"))
    for macro, name, kind in re.findall(r'^(BUG\w*|FINE)\((\w+)(?:, "([\w-]+)")?\)', file.read_text(), re.MULTILINE)
}
IN_SOURCE: set[str] = set()


def build() -> Path:
    """One executable with every case. `NVCC_APPEND_FLAGS=-G` gives the debug build."""
    texts = [file.read_text() for file in sorted(PROGRAMS.iterdir())]
    key = hashlib.sha256(repr((texts, os.environ.get("NVCC_APPEND_FLAGS"))).encode()).hexdigest()[:24]
    program = Path.home() / ".cache" / "cardless-bugs" / key
    if not program.exists():
        wheel = Path(sysconfig.get_path("purelib"), "nvidia/cu13/bin/nvcc")
        nvcc = wheel if wheel.exists() else Path(shutil.which("nvcc") or sys.exit("no nvcc: see suites/README.md"))
        program.parent.mkdir(parents=True, exist_ok=True)
        unit, part = program.with_suffix(f".{os.getpid()}.cu"), program.with_suffix(f".{os.getpid()}.part")
        unit.write_text("".join(f'#include "{file}"\n' for file in sorted(PROGRAMS.glob("*.cu"))))
        flags = [
            "-gencode=arch=compute_90a,code=compute_90a",
            "-lineinfo",
            "-g",
            "-w",
            f"-L{nvcc.parent.parent / 'lib'}",
        ]
        subprocess.run([nvcc, *flags, unit, "-o", part], check=True)
        unit.unlink()
        part.rename(program)
    return program


# Also when score.py loads the list, so that no case spends its time limit on compiling.
PROGRAM = build()

if __name__ == "__main__":
    os.execv(PROGRAM, [PROGRAM, sys.argv[1]])
