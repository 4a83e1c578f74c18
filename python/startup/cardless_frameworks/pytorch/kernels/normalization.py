"""Normalisation. On the card the statistics of 16-bit tensors have 32 bits, and compiled code relies on it."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .types import accumulated, like

aten = torch.ops.aten


def layer_norm(
    input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float
) -> Any:
    for parameter in (weight, bias):
        if parameter is not None and parameter.dtype != input.dtype:
            raise RuntimeError(f"expected scalar type {input.dtype} but found {parameter.dtype}")
    return aten.native_layer_norm(
        input, normalized_shape, _weight(weight, input, normalized_shape), accumulated(bias), eps
    )


def _weight(weight: Tensor | None, input: Tensor, shape: Sequence[int]) -> Any:
    """With parameters in single precision, the CPU's statistics are too."""
    is_narrow = input.dtype in (torch.float16, torch.bfloat16)
    return input.new_ones(shape, dtype=torch.float32) if weight is None and is_narrow else accumulated(weight)


def layer_norm_backward(input: Tensor, weight: Tensor | None, bias: Tensor | None, **rest: Any) -> Any:
    weight = _weight(weight, input, rest["normalized_shape"])
    return like(input, *aten.native_layer_norm_backward(input=input, weight=weight, bias=accumulated(bias), **rest))


def rms_norm_backward(
    grad_out: Tensor,
    input: Tensor,
    normalized_shape: Sequence[int],
    rstd: Tensor,
    weight: Tensor | None,
    output_mask: Sequence[bool],
) -> Any:
    inner = list(range(-len(normalized_shape), 0))
    rstd = rstd.reshape(*input.shape[: inner[0]], *[1] * len(inner))
    normal, grad = accumulated(input) * rstd, accumulated(grad_out)
    scaled = grad if weight is None else grad * weight
    grad_input = (scaled - normal * (scaled * normal).mean(inner, keepdim=True)) * rstd
    grad_weight = (grad * normal).sum_to_size(normalized_shape) if output_mask[1] else None
    return like(input, grad_input.contiguous() if output_mask[0] else None, grad_weight)


def batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
) -> Any:
    mean, variance = accumulated(running_mean), accumulated(running_var)
    weight = _weight(weight, input, input.shape[1:2])
    output, *saved = aten.native_batch_norm(input, weight, accumulated(bias), mean, variance, training, momentum, eps)
    if not training:
        return output, mean, (variance + eps).rsqrt()
    for running, updated in [(running_mean, mean), (running_var, variance)]:
        if running is not None and running is not updated:
            running.copy_(updated)
    return output, *saved


def batch_norm_backward(grad_out: Tensor, input: Tensor, weight: Tensor | None, **rest: Any) -> Any:
    rest = {name: accumulated(value) if isinstance(value, Tensor) else value for name, value in rest.items()}
    wide_weight = _weight(weight, input, input.shape[1:2])
    grad_input, *parameters = aten.native_batch_norm_backward(grad_out, input, wide_weight, **rest)
    return grad_input, *like(input if weight is None else weight, *parameters)


def cudnn_batch_norm(exponential_average_factor: float, epsilon: float, **rest: Any) -> Any:
    output, *saved = batch_norm(momentum=exponential_average_factor, eps=epsilon, **rest)
    saved = [statistic if rest["training"] else statistic.new_empty(0) for statistic in saved]
    return output, *saved, output.new_empty(0, dtype=torch.uint8)


def cudnn_batch_norm_backward(
    grad_output: Tensor, save_var: Tensor, epsilon: float, reserveSpace: Tensor, **rest: Any
) -> Any:
    return batch_norm_backward(
        grad_output, save_invstd=save_var, train=True, eps=epsilon, output_mask=[True] * 3, **rest
    )


# The steps of SyncBatchNorm.


def _across_channels(input: Tensor) -> list[int]:
    return [0, *range(2, input.dim())]


def _per_channel(values: Tensor, input: Tensor) -> Any:
    return accumulated(values).reshape(-1, *[1] * (input.dim() - 2))


def statistics(input: Tensor, eps: float) -> Any:
    variance, mean = torch.var_mean(accumulated(input), _across_channels(input), correction=0)
    return mean, (variance + eps).rsqrt()


def gather_statistics(
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    momentum: float,
    eps: float,
    count: int = 0,
    counts: Tensor | None = None,
) -> Any:
    weights = (mean.new_full(mean.shape[:1], count) if counts is None else counts.to(mean.dtype))[:, None]
    total = weights.sum()
    whole_mean = (mean * weights).sum(0) / total
    squares = ((invstd.pow(-2) - eps + (mean - whole_mean).square()) * weights).sum(0)
    for running, value in [(running_mean, whole_mean), (running_var, squares / (total - 1))]:
        if running is not None:
            running.copy_((1 - momentum) * running + momentum * value)
    return whole_mean, (squares / total + eps).rsqrt()


def normalize(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, mean: Tensor, invstd: Tensor, eps: float
) -> Any:
    scale = invstd if weight is None else invstd * weight
    output = (input - _per_channel(mean, input)) * _per_channel(scale, input)
    return (output if bias is None else output + _per_channel(bias, input)).to(input.dtype)


def reduce_gradients(
    grad_out: Tensor,
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor | None,
    input_g: bool,
    weight_g: bool,
    bias_g: bool,
) -> Any:
    sum_dy = accumulated(grad_out).sum(_across_channels(input))
    sum_dy_xmu = (grad_out * (input - _per_channel(mean, input))).sum(_across_channels(input))
    parameters = sum_dy_xmu * invstd if weight_g else None, sum_dy if bias_g else None
    return *((sum_dy, sum_dy_xmu) if input_g else (None, None)), *like(mean if weight is None else weight, *parameters)


def input_gradient(
    grad_out: Tensor,
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor | None,
    sum_dy: Tensor,
    sum_dy_xmu: Tensor,
    count: Tensor,
) -> Any:
    total = count.sum()
    projection = (input - _per_channel(mean, input)) * _per_channel(invstd * invstd * sum_dy_xmu / total, input)
    scale = _per_channel(invstd if weight is None else invstd * weight, input)
    return ((grad_out - _per_channel(sum_dy / total, input) - projection) * scale).to(input.dtype)


KERNELS: dict[str, Callable[..., Any]] = {
    "native_layer_norm": layer_norm,
    "native_layer_norm_backward": layer_norm_backward,
    "_fused_rms_norm_backward": rms_norm_backward,
    "native_batch_norm": batch_norm,
    "_native_batch_norm_legit": batch_norm,
    "_native_batch_norm_legit.no_stats": batch_norm,
    "native_batch_norm_backward": batch_norm_backward,
    "cudnn_batch_norm": cudnn_batch_norm,
    "cudnn_batch_norm_backward": cudnn_batch_norm_backward,
    "batch_norm_stats": statistics,
    "batch_norm_gather_stats": gather_statistics,
    "batch_norm_gather_stats_with_counts": gather_statistics,
    "batch_norm_elemt": normalize,
    "batch_norm_backward_reduce": reduce_gradients,
    "batch_norm_backward_elemt": input_gradient,
}
