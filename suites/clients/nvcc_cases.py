"""One case for each program in `nvcc/` and each way of building it."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from cases import Case, Command
from environments import cached, call, install

HERE = Path(__file__).parent
PROGRAMS = HERE / "nvcc"

CUDA_13 = re.findall(r"^nvidia-\S+", (HERE.parent / "requirements.txt").read_text(), re.MULTILINE)
CUDA_12 = ["cuda-nvcc-impl=12.4", "cuda-cudart-dev=12.4", "cuda-cudart-static=12.4", "cuda-cccl=12.4"]

MODES = {
    "default": [],
    "shared": ["-cudart", "shared"],
    "debug": ["-G"],
    "rdc": ["-rdc=true"],
    "per-thread": ["--default-stream", "per-thread"],
    "hopper": ["-arch=sm_90", "-O3", "-Xlinker", "--gc-sections"],
    "dlopen": ["-shared", "-Xcompiler", "-fPIC"],
    "cuda12": [],
    "cuda12-shared": ["-cudart", "shared"],
}

QUICK = re.compile(r"(basics|children|errors|graphs|halo|linked|managed|textures)/default|basics/shared|managed/dlopen")


def toolkit(work: Path, mode: str) -> tuple[Path, Path]:
    """The compiler, and the folder of the runtime. `NVCC` names a CUDA 13 compiler to use in place of the pinned one."""
    if mode.startswith("cuda12"):
        prefix = install(work, conda=CUDA_12)
        return prefix / "bin/nvcc", prefix / "lib"
    nvcc = Path(os.environ.get("NVCC") or next(install(work, CUDA_13).glob("lib/*/site-packages/nvidia/cu13/bin/nvcc")))
    return nvcc, nvcc.parent.parent / "lib"


def prepare(program: Path, mode: str, work: Path) -> Command:
    # The files of a folder share device code.
    sources, flags = (sorted(program.glob("*.cu")), ["-rdc=true"]) if program.is_dir() else ([program], [])
    flags += [flag for flag in MODES[mode] if flag not in flags]

    def build(folder: Path) -> None:
        nvcc, libraries = toolkit(work, mode)
        folder.mkdir()
        # The wheel has the shared runtime only under its versioned name.
        for runtime in libraries.glob("libcudart.so.1[23]"):
            (folder / "libcudart.so").symlink_to(runtime)
        call(nvcc, *flags, f"-L{folder}", f"-L{libraries}", *sources, "-o", folder / "program")
        if mode == "dlopen":
            call("cc", PROGRAMS / "loader.c", "-ldl", "-o", folder / "loader")

    texts = [file.read_text() for file in [*sources, PROGRAMS / "common.h", PROGRAMS / "loader.c"]]
    folder = cached(work, f"{program.stem}-{mode}", [CUDA_12, CUDA_13, flags, texts], build)
    return Command([folder / "loader", folder / "program"] if mode == "dlopen" else [folder / "program"])


def recording(program: Path, mode: str) -> Path:
    """All modes print the same, except that the two runtimes have some statuses of their own."""
    version = ".cuda12" if program.stem == "errors" and mode.startswith("cuda12") else ""
    return HERE / "h100" / f"{program.stem}{version}.txt"


def cases() -> Iterator[Case]:
    for program in sorted(path for path in PROGRAMS.iterdir() if path.suffix == ".cu" or path.is_dir()):
        for mode in MODES:
            name = f"{program.stem}/{mode}"
            steps = partial(prepare, program, mode)
            yield Case(f"nvcc/{name}", steps, bool(QUICK.fullmatch(name)), 120, recording(program, mode))
