"""Operators whose results the card lays out otherwise than the CPU. Compiled code asserts the card's strides."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .precision import widened

aten = torch.ops.aten
_MAX_MODE = 2


def _contiguous(results: Any) -> Any:
    if isinstance(results, Tensor):
        return results.contiguous()
    return results and tuple(map(_contiguous, results))


def _convolution(name: str) -> Callable[..., Any]:
    """Only cuDNN keeps channels last."""
    compute = widened(name, getattr(aten, name).default)

    def kernel(**arguments: Any) -> Any:
        paddings = zip(arguments["output_padding"], arguments["stride"], strict=False)
        is_cudnns = torch._C._get_cudnn_enabled() and arguments["input"].dtype != torch.float64
        results = compute(**arguments)
        return results if is_cudnns and all(padding < stride for padding, stride in paddings) else _contiguous(results)

    return kernel


def _always_contiguous(name: str) -> Callable[..., Any]:
    return lambda **arguments: getattr(aten, name).default(**arguments).contiguous()


def svd(driver: str | None = None, **arguments: Any) -> Any:
    """`driver` chooses among cuSOLVER's methods."""
    u, s, vh = aten._linalg_svd(**arguments)
    return u, s, vh.contiguous()


def embedding_bag(indices: Tensor, offsets: Tensor, mode: int = 0, **rest: Any) -> Any:
    output, _, sizes, largest = aten._embedding_bag(indices=indices, offsets=offsets, mode=mode, **rest)
    positions = torch.arange(len(indices), device=indices.device)
    bags = torch.bucketize(positions, offsets[: len(output)].contiguous(), right=True).sub_(1).to(sizes.dtype)
    sizes = torch.cat([sizes, sizes.new_zeros(len(offsets) - len(sizes))])
    return output, bags, sizes, largest if mode == _MAX_MODE else largest.new_empty(0)


KERNELS: dict[str, Callable[..., Any]] = {
    **{name: _convolution(name) for name in ("convolution", "_convolution", "convolution_backward")},
    **{name: _always_contiguous(name) for name in ("replication_pad2d_backward", "replication_pad3d_backward")},
    "_linalg_svd": svd,
    "_embedding_bag": embedding_bag,
}
