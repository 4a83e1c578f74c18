"""The heat example under Open MPI. It compares itself with the host, so all numbers of ranks must give the same bits."""

import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from cases import Case, Command
from environments import Unavailable, cached, call
from nvcc_cases import toolkit

SOURCE = Path(__file__).resolve().parents[2] / "examples/mpi/heat.cu"
MPIRUN = ["mpirun", "--oversubscribe", "--allow-run-as-root", "--mca", "btl", "self,vader"]


def prepare(ranks: int, arguments: list[str], work: Path) -> Command:
    if not shutil.which("mpicxx"):
        raise Unavailable("needs Open MPI: apt install openmpi-bin libopenmpi-dev")

    def build(folder: Path) -> None:
        nvcc, libraries = toolkit(work, "default")
        flags = [
            flag
            for part in ["compile", "link"]
            for flag in subprocess.check_output(["mpicxx", f"--showme:{part}"], text=True).split()
        ]
        folder.mkdir()
        call(nvcc, SOURCE, f"-L{libraries}", *flags, "-o", folder / "heat")

    program = cached(work, "heat", [SOURCE.read_text()], build) / "heat"
    return Command([program, *arguments], ["--devices", str(ranks)], starter=[*MPIRUN, "-n", str(ranks)])


def cases() -> Iterator[Case]:
    for name, ranks, arguments in [("one-rank", 1, []), ("four-ranks", 4, []), ("four-ranks-ipc", 4, ["--ipc"])]:
        yield Case(f"mpi/{name}", partial(prepare, ranks, arguments), timeout=120)
