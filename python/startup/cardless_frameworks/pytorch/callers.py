"""Tells the checker which line of the program allocated a tensor or called an operator."""

import functools
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any

import torch

from .. import driver
from . import dispatcher

_ALLOCATING = ("aten::empty.memory_format", "aten::empty_strided", "aten::resize_")
_LIBRARY_FOLDERS = tuple(f"{folder}/" for folder in (Path(torch.__file__).parent, Path(__file__).parents[1]))

_thread = threading.local()


def name_allocations() -> None:
    kernels = [(name, naming_caller(dispatcher.current_kernel(name, "CUDA"))) for name in _ALLOCATING]
    dispatcher.replace("CUDA", kernels)
    # Compiled code goes round the dispatcher.
    guards = torch._C._dynamo.guards
    guards._empty_strided_cuda = naming_caller(guards._empty_strided_cuda)


def naming_caller(kernel: Callable[..., Any]) -> Callable[..., Any]:
    @dispatcher.hidden_from_dynamo
    def call(*arguments: Any, **options: Any) -> Any:
        if getattr(_thread, "is_named", False):
            return kernel(*arguments, **options)
        driver.set_caller(_place(sys._getframe()))
        _thread.is_named = True
        try:
            return kernel(*arguments, **options)
        finally:
            _thread.is_named = False
            driver.set_caller(None)

    return call


def _place(frame: FrameType | None) -> str:
    """The innermost line outside PyTorch and the code that it generates."""
    while frame and _is_library(frame.f_code.co_filename):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else "autograd's backward pass"


@functools.cache
def _is_library(file: str) -> bool:
    return file.startswith((*_LIBRARY_FOLDERS, "<eval_with_key>", os.environ.get("TORCHINDUCTOR_CACHE_DIR") or "<"))
