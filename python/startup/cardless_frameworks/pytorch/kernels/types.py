"""The card computes with 16-bit numbers in single precision, and rounds once."""

from typing import Any

import torch
from torch import Tensor


def accumulated(tensor: Any) -> Any:
    """A tensor in the type that the card accumulates it in. None stays None."""
    return tensor.float() if tensor is not None and tensor.dtype in (torch.float16, torch.bfloat16) else tensor


def like(model: Tensor, *results: Tensor | None) -> tuple[Any, ...]:
    """The results in the type of `model`."""
    return tuple(None if result is None else result.to(model.dtype) for result in results)
