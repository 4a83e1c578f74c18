"""Replacing kernels in PyTorch's dispatcher."""

import functools
import warnings
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import torch
from torch._C._dynamo import eval_frame

Function = TypeVar("Function", bound=Callable[..., Any])


@functools.cache
def _library(namespace: str) -> Any:
    """A library's kernels last as long as it does, so each is kept."""
    return torch.library.Library(namespace, "IMPL")


def overload(name: str) -> Any:
    """The operator with a name such as `aten::add.Tensor`."""
    namespace, _, rest = name.partition("::")
    packet, _, variant = rest.partition(".")
    return getattr(getattr(getattr(torch.ops, namespace), packet), variant or "default")


def current_kernel(name: str, key: str) -> Callable[..., Any]:
    """The kernel that an operator has now, which stays callable after it is replaced."""
    keys = torch.DispatchKeySet(getattr(torch.DispatchKey, key))
    return functools.partial(torch.library.get_kernel(name, key).call_boxed, keys)


def replace(key: str, kernels: Iterable[tuple[str, Callable[..., Any]]]) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # That a kernel is overridden.
        for name, kernel in kernels:
            _library(name.partition("::")[0]).impl(name, kernel, key, allow_override=True)


def hidden_from_dynamo(function: Function) -> Function:
    """Between its graphs, `torch.compile` would otherwise trace a kernel that is written in Python."""
    skip = eval_frame._FrameAction.SKIP
    eval_frame.set_code_exec_strategy(function.__code__, eval_frame._FrameExecStrategy(skip, skip))
    return function
