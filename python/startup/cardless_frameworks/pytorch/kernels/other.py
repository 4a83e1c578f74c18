"""Dropout, softmax and products with wider results, cuDNN's sampler, and types that only the card's kernel takes."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .types import accumulated

aten = torch.ops.aten
_BILINEAR, _ZEROS = 0, 0


def dropout(input: Tensor, p: float, train: bool | None, generator: torch.Generator) -> Any:
    if train is False:
        return input.clone(), torch.ones_like(input, dtype=torch.bool)
    mask = torch.empty_like(input, dtype=torch.bool).bernoulli_(1 - p, generator=generator)
    return masked_scale(input, mask, 1 / (1 - p) if p < 1 else 0), mask


def fused_dropout(self: Tensor, p: float, generator: torch.Generator) -> Any:
    """Here `p` is the share that is kept."""
    output, mask = dropout(self, 1 - p, True, generator)
    return output, mask.to(torch.uint8)


def masked_scale(self: Tensor, mask: Tensor, scale: float) -> Any:
    return (self * mask).mul_(scale)


def _softmax(operator: Any) -> Callable[..., Any]:
    def kernel(self: Tensor, dim: int, half_to_float: bool) -> Any:
        return operator(self.float() if half_to_float else self, dim, False)

    return kernel


def _softmax_backward(operator: Any) -> Callable[..., Any]:
    def kernel(grad_output: Tensor, output: Tensor, dim: int, input_dtype: torch.dtype) -> Any:
        return operator(grad_output, output, dim, grad_output.dtype).to(input_dtype)

    return kernel


def _product_as(operator: Any) -> Callable[..., Any]:
    def kernel(out_dtype: torch.dtype, out: Tensor | None = None, **arguments: Any) -> Any:
        factor = arguments["mat2" if "mat2" in arguments else "batch2"]
        if out_dtype not in (factor.dtype, accumulated(factor.new_empty(0)).dtype):
            raise RuntimeError("out_dtype must be the same as input dtype or fp32 for fp16/bf16 inputs")
        wide = {name: accumulated(value) if isinstance(value, Tensor) else value for name, value in arguments.items()}
        product = operator(**wide).to(out_dtype)
        return product if out is None else out.resize_(product.shape).copy_(product)

    return kernel


def grid_sample(self: Tensor, grid: Tensor) -> Any:
    return aten.grid_sampler_2d(self, grid, _BILINEAR, _ZEROS, True)


def grid_sample_backward(self: Tensor, grid: Tensor, grad_output: Tensor) -> Any:
    return aten.grid_sampler_2d_backward(grad_output, self, grid, _BILINEAR, _ZEROS, True, [True, True])


def histogram(self: Tensor, **bins: Any) -> Any:
    return aten.histc(self if self.is_floating_point() else self.double(), **bins).to(self.dtype)


def absolute(self: Tensor, out: Tensor) -> Any:
    return out.resize_(self.shape).copy_(self) if self.dtype == torch.bool else aten.abs.out(self, out=out)


def scaled_product(self: Tensor, mat2: Tensor, scale_a: Tensor, scale_b: Tensor, **rest: Any) -> Any:
    """A product of 8-bit floats, with cuBLASLt's demands on them."""
    if self.stride(1) != 1 or mat2.stride(0) != 1:
        raise RuntimeError("Only multiplication of row-major and column-major matrices is supported by cuBLASLt")
    if mat2.size(0) % 16 or mat2.size(1) % 16:
        raise RuntimeError(f"mat2 shape ({mat2.size(0)}x{mat2.size(1)}) must be divisible by 16")
    if self.dtype == mat2.dtype == torch.float8_e5m2:
        raise RuntimeError("Multiplication of two Float8_e5m2 matrices is not supported")
    return aten._scaled_mm(self, mat2, scale_a, scale_b, **rest)


def trace(self: Tensor) -> Any:
    return self.diagonal().sum() if self.dim() == 2 and self.dtype == torch.bool else aten.trace(self)


def nansum(self: Tensor, **options: Any) -> Any:
    if self.is_complex():
        return aten.sum.dim_IntList(self.masked_fill(self.isnan(), 0), **{"dim": None} | options)
    return aten.nansum(self, **options)


KERNELS: dict[str, Callable[..., Any]] = {
    "native_dropout": dropout,
    "_fused_dropout": fused_dropout,
    "_masked_scale": masked_scale,
    "_softmax": _softmax(aten._softmax),
    "_log_softmax": _softmax(aten._log_softmax),
    "_softmax_backward_data": _softmax_backward(aten._softmax_backward_data),
    "_log_softmax_backward_data": _softmax_backward(aten._log_softmax_backward_data),
    **{
        f"{name}.{form}": _product_as(getattr(aten, name).default)
        for name in ("mm", "bmm", "addmm", "baddbmm")
        for form in ("dtype", "dtype_out")
    },
    "cudnn_grid_sampler": grid_sample,
    "cudnn_grid_sampler_backward": grid_sample_backward,
    "histc": histogram,
    "abs.out": absolute,
    "_scaled_mm": scaled_product,
    "_scaled_mm.out": scaled_product,
    "trace": trace,
    "nansum": nansum,
}
