"""`copy_`, which is a copy of the driver's wherever it is on a card, and otherwise a kernel."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import dispatcher
from .views import layout_of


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
    sent, received = (torch.empty(source.shape, dtype=source.dtype, device=end.device) for end in (source, target))
    return on_cpu(target, native(received, on_cpu(sent, source), non_blocking))


def _are_alike(target: Tensor, source: Tensor) -> bool:
    layout = layout_of(target)
    return layout.is_dense and layout is layout_of(source)
