"""CPU tensors on the memory of CUDA tensors."""

import ctypes
import functools
import math
from array import array
from collections.abc import Sequence

import torch
from torch import Tensor

CPU = torch.device("cpu")
# From here on, a copy gains more from PyTorch's threads than it costs to set up.
_PARALLEL_COPY_BYTES = 1 << 18


class Layout:
    """Where a tensor's elements lie, from its first."""

    def __init__(self, dtype: torch.dtype, shape: Sequence[int], strides: Sequence[int], *flags: bool) -> None:
        self.dtype, self.shape, self.strides = dtype, shape, strides
        self.is_conjugate, self.is_negated = flags
        item, count = dtype.itemsize, math.prod(shape)
        axes = sorted((stride, size) for stride, size in zip(strides, shape, strict=True) if size != 1)
        self.span = item * (1 + sum(stride * (size - 1) for stride, size in axes)) if count else 0
        # Whether the elements fill the span, each in a place of its own.
        self.is_dense = not count or all(
            stride == math.prod(size for _, size in axes[:index]) for index, (stride, _) in enumerate(axes)
        )
        self._axes = array("Q", [word for stride, size in axes for word in (size, stride * item)])
        # The middle of a range for the driver. It is valid while this layout lives.
        self.extent = (self.span, 0, 0) if self.is_dense else (item, self._axes.buffer_info()[0], len(axes))


_layout = functools.lru_cache(4096)(Layout)


def layout_of(tensor: Tensor) -> Layout:
    return _layout(tensor.dtype, tensor.shape, tensor.stride(), tensor.is_conj(), tensor.is_neg())


def is_plain(tensor: Tensor) -> bool:
    """Whether strides say where its elements are."""
    return tensor.layout is torch.strided and not tensor.is_nested and not tensor.is_quantized


def view_at(address: int, layout: Layout, offset: int = 0, storage_bytes: int = 0) -> Tensor:
    """The tensor whose first element is at a host address. An empty one has none, and can grow.

    PyTorch notices that two views overlap only if both are given their place in the storage.
    """
    if not address:
        return torch.empty_strided(layout.shape, layout.strides, dtype=layout.dtype, device=CPU)
    return _view_at(address, layout, offset, storage_bytes or layout.span)


# Views own no memory, so none goes stale unless a kernel resizes it.
@functools.lru_cache(4096)
def _view_at(address: int, layout: Layout, offset: int, storage_bytes: int) -> Tensor:
    storage = _storage_at(address - offset * layout.dtype.itemsize, storage_bytes)
    view = torch.empty(0, dtype=layout.dtype, device=CPU).set_(storage, offset, layout.shape, layout.strides)
    torch._C._set_conj(view, layout.is_conjugate)
    torch._C._set_neg(view, layout.is_negated)
    return view


@functools.lru_cache(4096)
def _storage_at(address: int, size: int) -> torch.UntypedStorage:
    return torch._C._construct_storage_from_data_pointer(address, CPU, size)


forget_views = _view_at.cache_clear


def store(address: int, layout: Layout, value: Tensor) -> None:
    """Writes a CPU tensor to a host address."""
    if layout.is_dense and layout.span < _PARALLEL_COPY_BYTES and layout_of(value) is layout:
        ctypes.memmove(address, value.data_ptr(), layout.span)
    else:
        view_at(address, layout).copy_(value)
