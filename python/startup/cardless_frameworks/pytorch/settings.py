"""The variables that PyTorch reads as it starts."""

import os
import re

from ..environment import is_checking, set_cache_apart

_ALLOCATOR_VARIABLES = ("PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF")


def prepare() -> None:
    set_cache_apart("TORCHINDUCTOR_CACHE_DIR", "inductor")
    set_cache_apart("PYTORCH_KERNEL_CACHE_PATH", "jiterator")
    # A program may move Inductor's cache once it runs, or share one over the network.
    tag = os.environ.get("TORCH_COMPILE_CACHE_KEY_TAG", "")
    os.environ["TORCH_COMPILE_CACHE_KEY_TAG"] = tag.removesuffix("+cardless") + "+cardless"
    # These replace built-in operators with kernels in the CuTe DSL, which makes only machine code.
    os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")
    # MAGMA, which would take some batched factorisations, holds no PTX.
    os.environ.setdefault("TORCH_LINALG_PREFER_CUSOLVER", "1")
    # A tensor that spans several mappings would not be one range of the host's memory.
    for name in _ALLOCATOR_VARIABLES:
        if name in os.environ:
            os.environ[name] = re.sub(r"(expandable_segments\s*:\s*)True", r"\1False", os.environ[name])
    if is_checking():
        _allocate_each_tensor_apart()


def _allocate_each_tensor_apart() -> None:
    """The caching allocator cuts tensors out of large blocks, where the checker sees no bounds.

    `cudaMallocAsync` frees in stream order, as that allocator does. `cudaFree` would wait, and so hide races.
    """
    if not any("backend" in os.environ.get(name, "") for name in _ALLOCATOR_VARIABLES):
        os.environ[_ALLOCATOR_VARIABLES[0]] = "backend:cudaMallocAsync"
