"""Adapts PyTorch. A build with PTX runs its own kernels, and any other runs its operators' CPU kernels."""

import os
from typing import Any

from ..environment import is_checking


def adapt(torch: Any) -> None:
    # A program's own module may have the name, and a build may lack CUDA.
    if not getattr(getattr(torch, "version", None), "cuda", None):
        return
    from . import callers, cudnn, registry

    has_ptx = "compute_" in (torch._C._cuda_getArchFlags() or "")
    choice = os.environ.get("CARDLESS_TORCH_OPERATORS") or ("ptx" if has_ptx else "cpu")
    if choice == "cpu":
        registry.run_operators_on_cpu()
        cudnn.avoid_for_recurrent_layers()
    elif choice == "ptx":
        cudnn.keep_off()
    else:
        raise ValueError(f"CARDLESS_TORCH_OPERATORS is {choice!r}, but must be 'cpu' or 'ptx'")
    if is_checking():
        callers.name_allocations()
