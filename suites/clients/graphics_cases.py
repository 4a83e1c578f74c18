"""The programs that use OpenGL, which here is Mesa's software renderer."""

import os
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from cases import Case, Command
from environments import Unavailable, cached, call
from nvcc_cases import toolkit

HERE = Path(__file__).parent
EXAMPLE = HERE.parents[1] / "examples/opengl"

WINDOW_SYSTEMS = {"egl": ["-lEGL", "-lOpenGL"], "es": ["-DES", "-lEGL", "-lOpenGL"], "glx": ["-DGLX", "-lGL", "-lX11"]}


def prepare(source: Path, system: str, arguments: list[str], work: Path) -> Command:
    starter = ["xvfb-run", "--auto-servernum"] if system == "glx" else []
    if not Path("/usr/include/EGL/egl.h").exists() or not all(map(shutil.which, starter[:1])):
        raise Unavailable("needs libegl-dev, libgl-dev, libgl1-mesa-dri and xvfb")

    def build(folder: Path) -> None:
        nvcc, libraries = toolkit(work, "default")
        folder.mkdir()
        call(nvcc, "-w", f"-L{libraries}", source, *WINDOW_SYSTEMS[system], "-o", folder / "program")

    folder = cached(work, f"{source.stem}-{system}", [source.read_text()], build)
    return Command([folder / "program", *arguments], starter=starter)


def cases() -> Iterator[Case]:
    for system in WINDOW_SYSTEMS:
        steps = partial(prepare, HERE / "graphics/interop.cu", system, [])
        yield Case(f"graphics/interop/{system}", steps, False, 120, HERE / "h100/interop.txt")
    steps = partial(prepare, EXAMPLE / "mosaic.cu", "egl", [os.devnull])
    yield Case("graphics/example", steps, True, 120, EXAMPLE / "hash.txt")
