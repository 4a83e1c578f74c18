"""The CUDA tensors that go into a call of an operator, and those that come out."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from .. import driver
from ..driver import MAY_BE_UNWRITTEN, WRITE
from .rules import Arguments
from .views import Layout, is_plain, layout_of, view_at

_cuda = functools.cache(lambda index: torch.device("cuda", index))


class Operands:
    def __init__(self, arguments: Arguments, accesses: dict[str, int], may_be_on_cpu: frozenset[str]) -> None:
        self.tensors: list[Tensor] = []
        self.device = -1
        # Whether the arguments are on devices that do not go together.
        self.are_mixed = False
        # For each tensor: its parameter, its index if that is a list, and how it is accessed.
        self._places: list[tuple[str, int | None, int]] = []
        self._layouts: list[Layout] = []
        for name, access in accesses.items():
            value = arguments.get(name)
            if name == "self" and arguments.get("beta") == 0:
                access |= MAY_BE_UNWRITTEN
            for index, tensor in enumerate(value) if type(value) is list else ((None, value),):
                if not isinstance(tensor, Tensor):
                    continue
                if tensor.is_cuda:
                    device = tensor.get_device()
                    self.are_mixed |= self.device not in (device, -1)
                    self.device = device
                    self.tensors.append(tensor)
                    self._places.append((name, index, access))
                elif tensor.dim() or access & WRITE:
                    self.are_mixed |= name not in may_be_on_cpu

    def ranges(self) -> driver.Ranges:
        ranges: driver.Ranges = []
        for tensor, (name, _, access) in zip(self.tensors, self._places, strict=True):
            layout = layout_of(tensor)
            self._layouts.append(layout)
            ranges += (driver.text(name), tensor.data_ptr(), *layout.extent, access)
        return ranges

    def views(self, addresses: Sequence[int], in_storage: bool) -> list[Tensor]:
        """CPU tensors at the host addresses of the `ranges`."""
        if not in_storage:
            return list(map(view_at, addresses, self._layouts))
        return [
            view_at(address, layout, tensor.storage_offset(), tensor.untyped_storage().nbytes())
            for address, layout, tensor in zip(addresses, self._layouts, self.tensors, strict=True)
        ]

    def replaced(self, arguments: Arguments, values: Sequence[Any]) -> Arguments:
        """A copy of the arguments that has a value in the place of each tensor."""
        changed = arguments.copy()
        for (name, index, _), value in zip(self._places, values, strict=True):
            if index is None:
                changed[name] = value
            else:
                if changed[name] is arguments[name]:
                    changed[name] = arguments[name].copy()
                changed[name][index] = value
        return changed

    def written(self, values: Sequence[Tensor]) -> Iterator[tuple[Tensor, Tensor]]:
        """The tensors that the operator changes, each with the value that took its place."""
        for tensor, value, (_, _, access) in zip(self.tensors, values, self._places, strict=True):
            if access & WRITE:
                yield tensor, value


class Results:
    """Values on the CPU, and the places on the device that they must go to."""

    def __init__(self, device: int) -> None:
        self._device = _cuda(device)
        self.values: list[Tensor] = []
        self.layouts: list[Layout] = []
        self.ranges: driver.Ranges = []

    def add(self, tensor: Tensor, value: Tensor) -> None:
        layout = layout_of(tensor)
        self.values.append(value)
        self.layouts.append(layout)
        self.ranges += (driver.text("result"), tensor.data_ptr(), *layout.extent, WRITE)

    def allocate(self, value: Any) -> Any:
        """What the caller gets for something that a CPU kernel returned."""
        if not isinstance(value, Tensor):
            return [self.allocate(item) for item in value] if isinstance(value, list | tuple) else value
        if not is_plain(value):
            return value.to(self._device)
        strides = value.stride()
        if 0 in strides and value.numel() > 1:
            strides = value.contiguous().stride()
        tensor = torch.empty_strided(value.shape, strides, dtype=value.dtype, device=self._device)
        self.add(tensor, value)
        return tensor
