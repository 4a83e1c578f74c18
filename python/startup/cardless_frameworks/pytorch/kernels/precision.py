"""Computes in single precision where the CPU lacks a kernel for a narrow type, or has only a very slow one."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..rules import names

_WIDER = {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.complex32: torch.complex64}

# The card accumulates these in single precision too.
_PRODUCTS = names("_addmm_activation _convolution addbmm addmm addmv baddbmm bmm convolution convolution_backward mm")
_LACKING = names("""
    _fft_c2c _fft_c2r _fft_r2c _upsample_bicubic2d_aa _upsample_bicubic2d_aa_backward _upsample_bilinear2d_aa
    _upsample_bilinear2d_aa_backward avg_pool3d avg_pool3d_backward multi_margin_loss multi_margin_loss_backward
    multilabel_margin_loss_backward multilabel_margin_loss_forward polygamma round rrelu_with_noise
""")
_LACKING_COMPLEX = names("""
    acos acosh angle asin asinh atan atanh cos cosh div exp lerp log logaddexp pow prod rsqrt sigmoid sin sinh sqrt sum
    tan tanh trace
""")


def widened(family: str, kernel: Callable[..., Any]) -> Callable[..., Any]:
    family = family.removesuffix("_")
    if family in _LACKING or (family in _PRODUCTS and not torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        narrow_types = set(_WIDER)
    elif family in _PRODUCTS:
        narrow_types = {torch.float16, torch.complex32}
    elif family in _LACKING_COMPLEX:
        narrow_types = {torch.complex32}
    else:
        return kernel

    def call(**arguments: Any) -> Any:
        types = {value.dtype for value in arguments.values() if isinstance(value, Tensor)}
        inexact = {dtype for dtype in types if dtype.is_floating_point or dtype.is_complex}
        # Mixed types stay as they are, and are refused as on the card.
        if len(inexact) != 1 or not inexact <= narrow_types or arguments.get("dtype"):
            return kernel(**arguments)
        return _in_single_precision(kernel, arguments, inexact.pop())

    return call


def _in_single_precision(kernel: Any, arguments: dict[str, Any], narrow: torch.dtype) -> Any:
    def widen(value: Any) -> Any:
        return value.to(_WIDER[narrow]) if isinstance(value, Tensor) and value.dtype == narrow else value

    def narrowed(value: Any) -> Any:
        if isinstance(value, Tensor) and value.is_complex():
            return value if narrow == torch.bfloat16 else value.to(torch.complex32)
        return value.to(narrow.to_real()) if isinstance(value, Tensor) and value.is_floating_point() else value

    wide = {name: widen(value) for name, value in arguments.items()}
    results = kernel(**wide)
    for parameter in kernel._schema.arguments:
        if parameter.alias_info and parameter.alias_info.is_write:
            given, computed = arguments[parameter.name], wide[parameter.name]
            (given if given.shape == computed.shape else given.resize_(computed.shape)).copy_(computed)
    return tuple(map(narrowed, results)) if isinstance(results, tuple) else narrowed(results)
