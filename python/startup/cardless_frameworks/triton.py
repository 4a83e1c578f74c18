"""Makes Triton hand over PTX, and tune without timing."""

import struct
from collections.abc import Callable
from typing import Any

from .environment import set_cache_apart

_FAT_BINARY_MAGIC = 0xBA55ED50
_PTX, _MACHINE_CODE = 1, 2
_ARCHITECTURE_SPECIFIC = 0x10_0000


def prepare() -> None:
    set_cache_apart("TRITON_CACHE_DIR", "triton")


def keep_ptx(compiler: Any) -> None:
    """Puts the PTX beside each cubin. ptxas still runs, so it refuses what it would refuse, and counts registers."""
    _share_assembler(compiler)
    backend = compiler.CUDABackend
    make_cubin, cache_key = backend.make_cubin, backend.hash

    def make_fat_binary(self: Any, ptx: str, metadata: Any, options: Any, capability: int) -> bytes:
        cubin = make_cubin(self, ptx, metadata, options, capability)
        return _fat_binary(capability, {_MACHINE_CODE: cubin, _PTX: ptx.encode() + b"\0"})

    backend.make_cubin = make_fat_binary
    # A program may move the cache once it runs, or share one over the network.
    backend.hash = lambda self: f"{cache_key(self)}-cardless"


def _share_assembler(compiler: Any) -> None:
    """conda-forge's Triton lacks `ptxas-blackwell`, but its PyTorch makes the devices 12.0. Its own ptxas serves."""
    get_ptxas = compiler.get_ptxas

    def get_any_ptxas(capability: int) -> Any:
        try:
            return get_ptxas(capability)
        except RuntimeError:
            return get_ptxas(80)

    compiler.get_ptxas = get_any_ptxas


def _fat_binary(capability: int, images: dict[int, bytes]) -> bytes:
    flags = _ARCHITECTURE_SPECIFIC if capability >= 90 else 0
    entries = b""
    for kind, image in images.items():
        image += bytes(-len(image) % 8)
        entries += struct.pack("<HHIQ12xI8xQ16x", kind, 0x101, 64, len(image), capability, flags) + image
    return struct.pack("<IHHQ", _FAT_BINARY_MAGIC, 1, 16, len(entries)) + entries


def skip_timing(autotuner: Any) -> None:
    """Runs each configuration once, since a card may choose any, and takes the first that fits.

    Times on a CPU say nothing about a card, and would only make the choice differ from run to run.
    """

    def run_once(launch: Callable[[], None], quantiles: tuple[float, ...]) -> list[float]:
        launch()
        return [1.0 for _ in quantiles]

    autotuner.Autotuner.do_bench = staticmethod(run_once)


def skip_cache_flush(driver: Any) -> None:
    """Before each timed launch, Triton fills 256 MB to empty the card's L2 cache."""

    def one_word(self: Any) -> Any:
        import torch

        return torch.empty(1, dtype=torch.int, device="cuda")

    driver.CudaDriver.get_empty_cache_for_benchmark = one_word
