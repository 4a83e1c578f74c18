"""Makes `torch.utils.cpp_extension` build extensions that run here, on a machine that has only NVIDIA's wheels."""

import os
import shutil
from pathlib import Path
from typing import Any

import torch

from ..environment import LIBRARIES, set_cache_apart


def prepare() -> None:
    set_cache_apart("TORCH_EXTENSIONS_DIR", "extensions")
    if not torch.version.cuda or os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH") or shutil.which("nvcc"):
        return
    toolkit = Path(torch.__file__).parents[1] / f"nvidia/cu{torch.version.cuda.partition('.')[0]}"
    if (toolkit / "bin/nvcc").exists():
        os.environ["CUDA_HOME"] = str(toolkit)


def keep_ptx(cpp_extension: Any) -> None:
    """Adds PTX and source lines, whatever TORCH_CUDA_ARCH_LIST says. The machine code stays as it is."""
    # The wheels have no `libcudart.so` or `libcuda.so` to link with.
    os.environ["LIBRARY_PATH"] = os.pathsep.join(filter(None, [os.environ.get("LIBRARY_PATH"), str(LIBRARIES)]))
    architecture_flags = cpp_extension._get_cuda_arch_flags

    def with_ptx(*arguments: Any, **options: Any) -> list[str]:
        flags = architecture_flags(*arguments, **options)
        return sorted({*flags, *(flag.replace("code=sm_", "code=compute_") for flag in flags), "-lineinfo"})

    cpp_extension._get_cuda_arch_flags = with_ptx
