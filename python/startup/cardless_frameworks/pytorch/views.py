"""CPU tensors on the memory of CUDA tensors."""

import functools
from collections.abc import Sequence

import torch
from torch import Tensor

from .. import driver

CPU = torch.device("cpu")

# All that makes a view but its address: the type, shape, strides, offset, storage's size, and lazy conjugate and sign.
Layout = tuple[torch.dtype, Sequence[int], Sequence[int], int, int, bool, bool]


def is_plain(tensor: Tensor) -> bool:
    """Whether strides say where its elements are."""
    return tensor.layout is torch.strided and not tensor.is_nested and not tensor.is_quantized


def is_dense(tensor: Tensor) -> bool:
    """Whether its elements fill one range of memory, each in a place of its own."""
    if tensor.is_contiguous():
        return True
    expected = 1
    for stride, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if size != 1 and stride != expected:
            return False
        expected *= size
    return True


def range_of(tensor: Tensor, name: str, access: int) -> driver.Range:
    if tensor.is_contiguous():
        return name, tensor.data_ptr(), tensor.nbytes, (), access
    item = tensor.itemsize
    axes = [
        field for size, stride in zip(tensor.shape, tensor.stride(), strict=True) for field in (size, stride * item)
    ]
    return name, tensor.data_ptr(), item, axes, access


def layout_of(tensor: Tensor) -> Layout:
    size, offset = tensor.untyped_storage().nbytes(), tensor.storage_offset()
    return tensor.dtype, tensor.shape, tensor.stride(), offset, size, tensor.is_conj(), tensor.is_neg()


def view_at(address: int, layout: Layout) -> Tensor:
    """The tensor whose first element is at a host address. An empty one has none, and can grow."""
    dtype, shape, strides, offset, size, is_conjugate, is_negated = layout
    if not address:
        return torch.empty_strided(shape, strides, dtype=dtype, device=CPU)
    view = _elements(address - offset * dtype.itemsize, size, dtype).as_strided(shape, strides, offset)
    if is_conjugate:
        torch._C._set_conj(view, True)
    if is_negated:
        torch._C._set_neg(view, True)
    return view


# These own no memory, so none goes stale. Views of one storage must share one here, for PyTorch to notice overlaps.
@functools.lru_cache(4096)
def _elements(address: int, size: int, dtype: torch.dtype) -> Tensor:
    storage = torch._C._construct_storage_from_data_pointer(address, CPU, size)
    return torch.empty(0, dtype=dtype, device=CPU).set_(storage)
