"""Installs pinned packages, once for each set of them."""

import fcntl
import hashlib
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path


class Unavailable(Exception):
    """This machine lacks something that a client needs."""


def cached(work: Path, name: str, inputs: Sequence[object], make: Callable[[Path], None]) -> Path:
    """The folder that `make` fills from `inputs`. It is made again only when they change."""
    digest = hashlib.sha256(repr(list(inputs)).encode()).hexdigest()[:12]
    folder = work / f"{name}-{digest}"
    work.mkdir(parents=True, exist_ok=True)
    with open(work / f"{folder.name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            make(folder)
            (folder / ".complete").touch()
    return folder


def call(*command: str | Path) -> None:
    """Runs a step of the preparation, which is silent unless it fails."""
    subprocess.run(command, check=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def install(work: Path, pypi: Sequence[str] = (), conda: Sequence[str] = ()) -> Path:
    """A prefix with these packages: a virtual environment, or a conda one if any come from conda-forge."""

    def make(prefix: Path) -> None:
        if conda:
            tool = next(filter(shutil.which, ["micromamba", "mamba", "conda"]), None)
            if not tool:
                raise Unavailable("needs micromamba or conda")
            # The solver offers builds for CUDA only where it sees a driver.
            call(
                "env",
                "CONDA_OVERRIDE_CUDA=12.9",
                tool,
                "create",
                "--yes",
                "--prefix",
                prefix,
                "--channel",
                "conda-forge",
                *conda,
            )
        else:
            call(sys.executable, "-m", "venv", prefix)
        if pypi:
            call(prefix / "bin/python", "-m", "pip", "install", "--no-compile", *pypi)

    return cached(work, "environment", [sorted(pypi), sorted(conda)], make)
