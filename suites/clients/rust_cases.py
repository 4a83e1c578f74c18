"""The crate in `cudarc/`, which checks its own results."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from cases import Case, Command
from environments import Unavailable, call, install

MANIFEST = Path(__file__).parent / "cudarc/Cargo.toml"


def prepare(work: Path) -> Command:
    if not shutil.which("cargo"):
        raise Unavailable("needs cargo")
    call("cargo", "build", "--locked", "--manifest-path", MANIFEST, "--target-dir", work / "cudarc")
    nvrtc = next(install(work, ["nvidia-cuda-nvrtc==13.0.88"]).glob("lib/*/site-packages/nvidia/cu13/lib"))
    return Command([work / "cudarc/debug/cudarc-client"], environment={"LD_LIBRARY_PATH": str(nvrtc)})


def cases() -> Iterator[Case]:
    yield Case("rust/cudarc", prepare, quick=True, timeout=120)
