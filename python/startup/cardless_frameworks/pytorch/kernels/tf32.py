"""Rounds factors of float32 to TF32 where the card would, so that a tolerance which fails there fails here."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..rules import Arguments

# With fewer channels on either side, cuDNN often does without the tensor cores.
_LEAST_CHANNELS = 16


def _multiplies(left: Tensor, right: Tensor) -> bool:
    """cuBLAS takes a matrix times a vector past the tensor cores."""
    return torch.backends.cuda.matmul.fp32_precision == "tf32" and 1 not in (left.shape[-2], right.shape[-1])


def _convolves(arguments: Arguments, has_cudnn: Callable[[], bool]) -> bool:
    weight = arguments["weight"]
    channels = min(weight.shape[0] // max(arguments["groups"], 1), weight.shape[1])
    return bool(channels >= _LEAST_CHANNELS and has_cudnn() and torch.backends.cudnn.conv.fp32_precision == "tf32")


_FACTORS = {
    "mm": ("self", "mat2"),
    "bmm": ("self", "mat2"),
    "addmm": ("mat1", "mat2"),
    "_addmm_activation": ("mat1", "mat2"),
    "addbmm": ("batch1", "batch2"),
    "baddbmm": ("batch1", "batch2"),
    "convolution": ("input", "weight"),
    "_convolution": ("input", "weight"),
    "convolution_backward": ("input", "weight", "grad_output"),
}


def rounding(
    family: str, kernel: Callable[..., Any], has_cudnn: Callable[[], bool] = torch._C._get_cudnn_enabled
) -> Callable[..., Any]:
    if not (names := _FACTORS.get(family.removesuffix("_"))):
        return kernel

    def call(**arguments: Any) -> Any:
        factors = [arguments[name] for name in names]
        are_matrices = all(factor.dtype == torch.float32 and factor.dim() > 1 for factor in factors)
        if are_matrices and (_convolves(arguments, has_cudnn) if "weight" in names else _multiplies(*factors)):
            arguments |= zip(names, map(_rounded, factors), strict=True)
        return kernel(**arguments)

    return call


def _rounded(values: Tensor) -> Tensor:
    """Adds half of the last place that stays, as floats so that NaNs stay NaNs, and cuts 13 bits."""
    powers = (values.view(torch.int32) & -(1 << 23)).view(torch.float32)
    raised = torch.add(values, powers, alpha=2**-11, out=powers)
    return raised.view(torch.int32).bitwise_and_(-(1 << 13)).view(torch.float32)
