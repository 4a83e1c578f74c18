"""CPU kernels for the operators that have none, or whose own differs from the card's.

Each takes CPU tensors, by the names in the operator's schema. One with a `generator` parameter gets a seeded one.
"""

from collections.abc import Callable
from typing import Any

import torch

from .. import dispatcher
from ..rules import family
from . import attention, layouts, normalization, other, precision, recurrent, tf32

_KERNELS = attention.KERNELS | layouts.KERNELS | normalization.KERNELS | other.KERNELS | recurrent.KERNELS
_CPU_KEYS = ("CPU", "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional", "CompositeImplicitAutograd")

# Steps on the way to cuDNN, by family. They get the CUDA tensors themselves.
WITHOUT_DATA: dict[str, Callable[..., Any]] = {
    "_use_cudnn_ctc_loss": lambda *_: False,
    "_use_miopen_ctc_loss": lambda *_: False,
    "_cudnn_rnn_flatten_weight": lambda weights, *_: weights[0].new_empty(0),
}


def find(name: str) -> Callable[..., Any]:
    return tf32.rounding(family(name), _find_exact(name))


def _find_exact(name: str) -> Callable[..., Any]:
    if kernel := _KERNELS.get(name.removeprefix("aten::")):
        return kernel
    if not any(torch._C._dispatch_has_kernel_for_dispatch_key(name, key) for key in _CPU_KEYS):
        raise NotImplementedError(f"cardless: {name} is not supported: PyTorch has only machine code for it")
    return precision.widened(family(name), dispatcher.overload(name))
