"""`copy_`, which is a copy of the driver's wherever it is on a card, and otherwise a kernel."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import dispatcher
from .views import is_dense


@dispatcher.hidden_from_dynamo
def copy(
    native: Callable[..., Any], on_cpu: Callable[..., Any], target: Tensor, source: Any, non_blocking: bool = False
) -> Any:
    if not isinstance(source, Tensor):
        return target.fill_(source)
    # To and from the host, PyTorch first makes the two alike, with further calls of `copy_`.
    if not (target.is_cuda and source.is_cuda) or _are_alike(target, source):
        return native(target, source, non_blocking)
    if target.device == source.device:
        return on_cpu(target, source)
    staged = torch.empty(source.shape, dtype=source.dtype, device=source.device).copy_(source)
    return target.copy_(staged.to(target.device))


def _are_alike(target: Tensor, source: Tensor) -> bool:
    def traits(tensor: Tensor) -> tuple[object, ...]:
        return tensor.dtype, tensor.shape, tensor.stride(), tensor.is_conj(), tensor.is_neg()

    return traits(target) == traits(source) and is_dense(target)
