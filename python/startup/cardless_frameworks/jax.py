"""Makes JAX find the devices, and makes XLA hand over PTX and do without cuDNN."""

import os
import shlex
import tempfile
import zlib
from pathlib import Path
from typing import Any

from .environment import LIBRARIES, is_checking, set_cache_apart

_FLAGS = [
    # Convolutions become kernels of XLA's own.
    "--xla_gpu_experimental_disable_binary_libraries=true",
    # Parts that were compiled apart would go to nvlink, which takes only machine code.
    "--xla_gpu_force_compilation_parallelism=1",
    # Times on a CPU say nothing about a card.
    "--xla_gpu_autotune_level=0",
    # Products go to cuBLASLt. Untuned, XLA's own of 8-bit types have too short a tile, and count each term twice.
    "--xla_gpu_enable_triton_gemm=false",
]

# XLA passes whatever ptxas writes to the driver, which takes PTX as well. Others, who lack its flag, get the real one.
_PTXAS = """\
#!/bin/sh
case "$*" in *--warn-on-spills*) ;; *) exec {ptxas} "$@" ;; esac
while [ $# -gt 0 ]; do
    case $1 in
    -o) output=$2; shift ;;
    *) [ -f "$1" ] && input=$1 ;;
    esac
    shift
done
{{ cat "$input" && printf '\\0'; }} >"$output"
"""


def prepare() -> None:
    # The user's come last, and so win.
    chosen = os.environ.get("XLA_FLAGS", "")
    if _FLAGS[0] not in chosen:
        os.environ["XLA_FLAGS"] = " ".join([*_FLAGS, chosen]).strip()
    if os.environ.get("JAX_COMPILATION_CACHE_DIR"):
        set_cache_apart("JAX_COMPILATION_CACHE_DIR", "jax")
    # It asks for the versions of libraries that are not used here.
    os.environ.setdefault("JAX_SKIP_CUDA_CONSTRAINTS_CHECK", "1")
    if is_checking():
        # Each array is then an allocation, with bounds.
        os.environ.setdefault("XLA_PYTHON_CLIENT_ALLOCATOR", "cuda_async")


def replace_ptxas(jax_lib: Any) -> None:
    """JAX has found its toolkit, in NVIDIA's wheels or at CUDA_ROOT, and will tell XLA."""
    toolkit = Path(jax_lib.cuda_path or "/usr/local/cuda")
    if (toolkit / "bin/ptxas").exists():
        jax_lib.cuda_path = str(_with_stand_in(toolkit.resolve()))


def offer_ptxas(mosaic: Any) -> None:
    """Mosaic GPU, which compiles Pallas kernels, looks for ptxas only on PATH."""
    os.environ["PATH"] = os.pathsep.join([f"{mosaic.cuda_root}/bin", os.environ.get("PATH", os.defpath)])


def _with_stand_in(toolkit: Path) -> Path:
    """A toolkit that has the real one's device library, and the stand-in for its ptxas."""
    folder = LIBRARIES / f"xla-{zlib.crc32(bytes(toolkit)):08x}"
    if not folder.exists():
        draft = Path(tempfile.mkdtemp(dir=LIBRARIES))
        (draft / "nvvm").symlink_to(toolkit / "nvvm")
        (draft / "bin").mkdir(0o755)
        (draft / "bin/ptxas").write_text(_PTXAS.format(ptxas=shlex.quote(str(toolkit / "bin/ptxas"))))
        (draft / "bin/ptxas").chmod(0o555)
        try:
            draft.rename(folder)
        except OSError:
            return draft  # Another process was first.
    return folder


def see_devices(hardware_utils: Any) -> None:
    """JAX looks for the files of NVIDIA's kernel module."""
    hardware_utils.has_visible_nvidia_gpu = lambda: True
