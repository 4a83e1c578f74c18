"""One case for each program in `samples/` and each compiler. They check their own results."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from cases import Case, Command
from environments import cached, call, install
from nvcc_cases import CUDA_12, CUDA_13, PROGRAMS, toolkit

SAMPLES = Path(__file__).parent / "samples"
CURAND = ["nvidia-curand==10.4.0.35"]
CLANG = ["clangxx=19", "libcurand-dev=10.3.5", *CUDA_12]

# Each architecture takes other paths through the headers.
MODES = {
    "default": [],
    "ampere": ["-arch=sm_80"],
    "hopper": ["-arch=sm_90"],
    "debug": ["-arch=sm_90", "-G"],
    # From sm_80 on, the headers of clang 19 swap the operands of `redux.sync`.
    "clang": ["-O2", "--cuda-gpu-arch=sm_75", "--cuda-include-ptx=all", "--cuda-feature=+ptx84"],
}

QUICK = ["groups/hopper", "language/default", "libcudacxx/hopper"]


def compiler(source: Path, mode: str, work: Path) -> list[str | Path]:
    """The command that builds `source`, up to its output."""
    if mode == "clang":
        prefix = install(work, conda=CLANG)
        cuda = next(prefix.glob("targets/*"))
        paths = [f"--cuda-path={prefix}", f"-I{cuda}/include", f"-L{cuda}/lib"]
        return [prefix / "bin/clang++", source, *paths, "-lcudart_static", "-ldl", "-lrt", "-pthread"]
    nvcc, libraries = toolkit(work, "default")
    headers = install(work, CURAND).glob("lib/*/site-packages/nvidia/cu13/include") if source.stem == "curand" else []
    return [nvcc, source, f"-L{libraries}", *(f"-I{folder}" for folder in headers)]


def prepare(source: Path, mode: str, work: Path) -> Command:
    def build(folder: Path) -> None:
        folder.mkdir()
        call(*compiler(source, mode, work), *MODES[mode], "-o", folder / "program")

    texts = [file.read_text() for file in [source, SAMPLES / "expect.h", PROGRAMS / "common.h"]]
    inputs = [CUDA_13, CURAND, CLANG, MODES[mode], texts]
    return Command([cached(work, f"{source.stem}-{mode}", inputs, build) / "program"])


def cases() -> Iterator[Case]:
    for source in sorted(SAMPLES.glob("*.cu")):
        for mode in MODES:
            name = f"{source.stem}/{mode}"
            # clang refuses libcu++'s shared objects, which have constructors.
            if name != "libcudacxx/clang":
                yield Case(f"samples/{name}", partial(prepare, source, mode), name in QUICK, 120)
