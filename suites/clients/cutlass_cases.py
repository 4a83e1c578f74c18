"""CUTLASS's Hopper kernels, whose results must have an H100's bits. Each takes about a minute to build."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from cases import Case, Command
from environments import cached, call, install
from nvcc_cases import CUDA_13, HERE, toolkit

PROGRAMS = HERE / "cutlass"
PACKAGE = "nvidia-cutlass==4.2.0.0"
FOLDERS = ["include", "tools/util/include", "examples/88_hopper_fmha"]
FLAGS = ["-arch=sm_90a", "-std=c++17", "-O1", "-DNDEBUG", "--expt-relaxed-constexpr"]

TYPES = {"f16": "f16", "bf16": "bf16", "tf32": "float", "fp8": "e4m3", "int8": "int8_t"}
BUILDS = {
    f"{schedule.lower()}-{name}": ("dense", [f"-DSCHEDULE={schedule}", f"-DINPUT={element}"])
    for schedule in ["WARP_SPECIALISED", "PING_PONG", "COOPERATIVE"]
    for name, element in TYPES.items()
} | {
    "stream_k": ("dense", ["-DSCHEDULE=STREAM_K", "-DINPUT=f16"]),
    "grouped": ("grouped", []),
    "sparse": ("sparse", []),
    "attention-cooperative": ("attention", ["-DSCHEDULE=KernelTmaWarpSpecializedCooperative"]),
    "attention-ping_pong": ("attention", ["-DSCHEDULE=KernelTmaWarpSpecializedPingpong"]),
}


def headers(work: Path) -> Path:
    """`CUTLASS` names a copy of its sources to use in place of the pinned package."""
    pattern = "lib/*/site-packages/cutlass_library/source"
    return Path(os.environ.get("CUTLASS") or next(install(work, ["--no-deps", PACKAGE]).glob(pattern)))


def prepare(name: str, work: Path) -> Command:
    program, flags = BUILDS[name]
    source = PROGRAMS / f"{program}.cu"

    def build(folder: Path) -> None:
        nvcc, libraries = toolkit(work, "default")
        folder.mkdir()
        includes = [f"-I{headers(work) / each}" for each in FOLDERS]
        call(nvcc, *FLAGS, *flags, *includes, f"-L{libraries}", source, "-o", folder / "program")

    texts = [file.read_text() for file in [source, *sorted(PROGRAMS.glob("*.h"))]]
    folder = cached(work, f"cutlass-{name}", [CUDA_13, PACKAGE, FLAGS, flags, texts], build)
    return Command([folder / "program"], ["--engine", "jit"])


def cases() -> Iterator[Case]:
    for name in BUILDS:
        yield Case(f"cutlass/{name}", partial(prepare, name), recording=HERE / "h100/cutlass" / f"{name}.txt")
