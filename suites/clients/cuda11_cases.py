"""The programs in `cuda11/`, which use what CUDA 12 removed, with each runtime from 9.2 to 11.8."""

import os
import re
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from cases import Case, Command
from environments import Unavailable, cached, call, install

HERE = Path(__file__).parent
PROGRAMS = HERE / "cuda11"
EXAMPLE = HERE.parents[1] / "examples/legacy-texture"
RECORDINGS = HERE / "h100"

EARLY = ["9.2", "10.0", "10.1", "10.2"]
WHEELS = ["nvidia-cuda-nvrtc-cu11==11.8.89", "nvidia-cuda-runtime-cu11==11.8.89"]


def library(work: Path, release: str, name: str) -> Path:
    """One of NVIDIA's shared libraries, by its soname."""
    prefix = install(work, conda=[f"cudatoolkit={release}"]) if release in EARLY else install(work, WHEELS)
    return min(prefix.glob(f"**/{name}.so.*"))


def prepare(program: Path, runtime: str, work: Path, *arguments: str) -> Command:
    """`runtime` is `static`, or the release of a shared one. No registry has nvcc 11 alone, so `NVCC11` names it."""
    if not (nvcc := os.environ.get("NVCC11")):
        raise Unavailable("needs nvcc 11.8 in NVCC11")
    sources, flags = (sorted(program.glob("*.cu")), ["-rdc=true"]) if program.is_dir() else ([program], [])

    def build(folder: Path) -> None:
        folder.mkdir()
        if runtime != "static":
            shared = library(work, runtime, "libcudart")
            # With `none`, nvcc 11 also leaves out the linking of device code.
            linking = "-cudart=shared" if program.is_dir() else "-cudart=none"
            flags.extend([linking, f"-L{shared.parent}", f"-Xlinker=-l:{shared.name},-rpath,{shared.parent}"])
        call(nvcc, "-w", "-std=c++17", *flags, *sources, "-o", folder / "program")

    texts = [file.read_text() for file in [*sources, PROGRAMS / "rules.h", HERE / "nvcc/common.h"]]
    return Command([cached(work, f"{program.stem}-{runtime}", texts, build) / "program", *arguments])


def prepare_nvrtc(release: str, work: Path) -> Command:
    """The driver API, with the PTX that a release's NVRTC makes of a `texture<>` kernel."""
    source, nvrtc = PROGRAMS / "nvrtc/main.c", library(work, release, "libnvrtc")

    def build(folder: Path) -> None:
        folder.mkdir()
        headers = [f"-I{path}" for path in install(work, WHEELS).glob("lib/*/site-packages/nvidia/cuda_*/include")]
        call("cc", "-w", "-c", *headers, source, "-o", folder / "main.o")
        # The driver is whichever the run finds, so a library of empty functions stands in for the link.
        wanted = re.findall(r"\bcu[A-Z]\w+", subprocess.check_output(["nm", "-u", folder / "main.o"], text=True))
        (folder / "stub.c").write_text("".join(f"void {name}(void) {{}}\n" for name in wanted))
        call("cc", "-shared", folder / "stub.c", "-Wl,-soname,libcuda.so.1", "-o", folder / "libcuda.so")
        linking = f"-Wl,--disable-new-dtags,-rpath,{nvrtc.parent}"
        call("cc", folder / "main.o", linking, nvrtc, f"-L{folder}", "-lcuda", "-o", folder / "program")

    folder = cached(work, f"nvrtc-{release}", [source.read_text()], build)
    return Command([folder / "program", source.with_name("rotate.cu"), os.devnull])


def cases() -> Iterator[Case]:
    def case(program: Path, runtime: str, recording: Path) -> Case:
        return Case(f"cuda11/{program.stem}/{runtime}", partial(prepare, program, runtime), False, 120, recording)

    for runtime in ["static", "11.8", *EARLY]:
        yield case(PROGRAMS / "bindings.cu", runtime, RECORDINGS / "cuda11/bindings.txt")
    for runtime in ["static", "11.8"]:
        yield case(PROGRAMS / "extern_reference", runtime, RECORDINGS / "cuda11/extern_reference.txt")
        yield case(HERE / "nvcc/errors.cu", runtime, RECORDINGS / "errors.cuda11.txt")
        for name in ["basics", "halo", "textures"]:
            yield case(HERE / f"nvcc/{name}.cu", runtime, RECORDINGS / f"{name}.txt")
    example = partial(prepare, EXAMPLE / "rotate.cu", "static")
    yield Case("cuda11/example", lambda work: example(work, os.devnull), False, 120, EXAMPLE / "h100.txt")
    for release in ["9.2", "10.2", "11.8"]:
        steps = partial(prepare_nvrtc, release)
        yield Case(f"cuda11/nvrtc/{release}", steps, release == "11.8", 120, EXAMPLE / "h100.txt")
