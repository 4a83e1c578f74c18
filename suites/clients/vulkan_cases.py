"""A program that shares memory with Vulkan, which here is Mesa's lavapipe."""

from collections.abc import Iterator
from pathlib import Path

from cases import Case, Command
from environments import Unavailable, cached, call
from nvcc_cases import toolkit

SOURCE = Path(__file__).parent / "vulkan/lavapipe.cu"


def prepare(work: Path) -> Command:
    if not Path("/usr/include/vulkan/vulkan.h").exists():
        raise Unavailable("needs libvulkan-dev and mesa-vulkan-drivers")

    def build(folder: Path) -> None:
        nvcc, libraries = toolkit(work, "default")
        folder.mkdir()
        call(nvcc, "-w", f"-L{libraries}", SOURCE, "-lvulkan", "-o", folder / "program")

    return Command([cached(work, "lavapipe", [SOURCE.read_text()], build) / "program"])


def cases() -> Iterator[Case]:
    yield Case("vulkan/lavapipe", prepare, False, 120)
