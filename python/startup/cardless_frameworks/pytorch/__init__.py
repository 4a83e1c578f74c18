"""Adapts PyTorch. A build with PTX runs its own kernels, and any other runs its operators' CPU kernels."""

import atexit
import os
import sys
from types import ModuleType

from ..environment import is_checking


def adapt(torch: ModuleType) -> None:
    if not (operators := _operators()):
        return
    from . import callers, cudnn, registry

    if operators == "cpu":
        # Some of the wheel's libraries have PTX for the newest card. It will not run, and so must not choose the card.
        os.environ.setdefault("CARDLESS_COMPUTE_CAPABILITY", "9.0")
        registry.run_operators_on_cpu()
        cudnn.avoid_for_recurrent_layers()
    else:
        cudnn.keep_off()
    if is_checking():
        callers.name_allocations()
        # The pinned memory that PyTorch keeps for later is no leak of the program's.
        atexit.register(lambda: torch.cuda.is_initialized() and torch._C._host_emptyCache())


def adapt_companion(library: ModuleType) -> None:
    if _operators() == "cpu":
        from . import registry

        registry.run_companion_on_cpu(library.__name__)


def _operators() -> str | None:
    """How the built-in operators run. None for a build without CUDA, or another module that is called `torch`."""
    torch = sys.modules.get("torch")
    if not (torch and getattr(getattr(torch, "version", None), "cuda", None)):
        return None
    has_ptx = "compute_" in (torch._C._cuda_getArchFlags() or "")
    choice = os.environ.get("CARDLESS_TORCH_OPERATORS") or ("ptx" if has_ptx else "cpu")
    if choice not in ("cpu", "ptx"):
        raise ValueError(f"CARDLESS_TORCH_OPERATORS is {choice!r}, but must be 'cpu' or 'ptx'")
    return choice
