"""One program built for several architectures: cardless must run the code that a card would, with its registers."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from cases import Case, Command
from environments import cached, call
from nvcc_cases import CUDA_13, toolkit

SOURCE = Path(__file__).parent / "variants/architecture.cu"


def codes(*pairs: str) -> list[str]:
    return [f"-gencode=arch=compute_{pair.split(':')[0]},code={pair.split(':')[1]}" for pair in pairs]


# The flags, and then the capability, `__CUDA_ARCH__`, whether `sm_90a`'s code runs, and whether 1,024 threads fit.
BUILDS = {
    "default": ([], (90, 750, 0, 0)),
    "capped": (["-maxrregcount=64"], (90, 750, 0, 1)),
    "specific": (["-arch=sm_90a"], (90, 900, 1, 0)),
    "older-source": (codes("80:sm_90", "80:compute_80", "90:compute_90"), (90, 800, 0, 0)),
    "older-ptx": (codes("80:sm_80", "90:sm_90", "80:compute_80"), (80, 800, 0, 0)),
    "later-ptx": (codes("90:sm_90", "120:compute_120"), (120, 1200, 0, 0)),
}

QUICK = ["specific", "older-source", "later-ptx", "capped"]


def prepare(name: str, work: Path) -> Command:
    flags, answers = BUILDS[name]
    macros = [f"-D{macro}={value}" for macro, value in zip(["CAPABILITY", "ARCHITECTURE", "SPECIFIC", "FITS"], answers)]

    def build(folder: Path) -> None:
        nvcc, libraries = toolkit(work, "default")
        folder.mkdir()
        call(nvcc, SOURCE, f"-L{libraries}", *flags, *macros, "-o", folder / "program")

    return Command([cached(work, f"variant-{name}", [CUDA_13, flags, macros, SOURCE.read_text()], build) / "program"])


def cases() -> Iterator[Case]:
    for name in BUILDS:
        yield Case(f"variants/{name}", partial(prepare, name), name in QUICK, 120)
