"""Keeps PyTorch away from cuDNN, which is machine code."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from . import dispatcher
from .kernels import tf32

_RECURRENT_LAYERS = [
    f"aten::{name}.{form}" for name in ("lstm", "gru", "rnn_tanh", "rnn_relu") for form in ("input", "data")
]


def keep_off() -> None:
    """Makes PyTorch use its own kernels, even after a program has asked for cuDNN's."""
    is_wanted = torch._C._get_cudnn_enabled()

    def note_wish(wish: bool) -> None:
        nonlocal is_wanted
        is_wanted = wish

    for name, setter in [("_set_cudnn_enabled", note_wish), ("_set_sdp_use_cudnn", lambda _: None)]:
        getattr(torch._C, name)(False)
        setattr(torch._C, name, setter)
    vars(type(torch.backends.cudnn))["enabled"].setter = note_wish
    # What saves the flags, and later restores them, must see the program's wish.
    set_flags = torch.backends.cudnn.set_flags
    torch.backends.cudnn.m.set_flags = lambda *flags, **named: (is_wanted, *set_flags(*flags, **named)[1:])
    names = ("aten::convolution", "aten::convolution_backward")
    dispatcher.replace("CUDA", [(name, _rounding_as_cudnn(name, lambda: is_wanted)) for name in names])


def _rounding_as_cudnn(name: str, is_wanted: Callable[[], bool]) -> Callable[..., Any]:
    overload = dispatcher.overload(name)
    parameters = [parameter.name for parameter in overload._schema.arguments]
    native = functools.partial(overload._op_dk, torch.DispatchKey.CompositeExplicitAutograd)
    rounding = tf32.rounding(name.removeprefix("aten::"), native, is_wanted)

    @dispatcher.hidden_from_dynamo
    def kernel(*arguments: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return rounding(**dict(zip(parameters, arguments, strict=True)))

    return kernel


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
