"""Keeps PyTorch away from cuDNN, which is machine code."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from . import dispatcher

_RECURRENT_LAYERS = [
    f"aten::{name}.{form}" for name in ("lstm", "gru", "rnn_tanh", "rnn_relu") for form in ("input", "data")
]


def keep_off() -> None:
    """Makes PyTorch use its own kernels, even after a program has asked for cuDNN's."""
    for name in ("_set_cudnn_enabled", "_set_sdp_use_cudnn"):
        getattr(torch._C, name)(False)
        setattr(torch._C, name, lambda _: None)
    vars(type(torch.backends.cudnn))["enabled"].setter = lambda _: None


def avoid_for_recurrent_layers() -> None:
    """Makes recurrent layers run cell by cell. cuDNN's other operators have CPU kernels, and keep their layouts."""
    kernels = [(name, _without_cudnn(name)) for name in _RECURRENT_LAYERS]
    for key in ("AutogradCUDA", "CUDA"):
        dispatcher.replace(key, kernels)


def _without_cudnn(name: str) -> Callable[..., Any]:
    decompose = functools.partial(dispatcher.overload(name)._op_dk, torch.DispatchKey.CompositeImplicitAutograd)

    @dispatcher.hidden_from_dynamo
    def kernel(*arguments: Any) -> Any:
        was_enabled = torch._C._get_cudnn_enabled()
        torch._C._set_cudnn_enabled(False)
        try:
            return decompose(*arguments)
        finally:
            if was_enabled:
                torch._C._set_cudnn_enabled(True)

    return kernel
