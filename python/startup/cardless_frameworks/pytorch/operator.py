"""One of PyTorch's operators, run by a CPU kernel on the device's memory.

A call waits until its stream has nothing before it, and then runs on the calling thread: only then are the sizes of its
results known. While the stream captures a graph, the sizes come from the operator's meta kernel, and the call becomes a
node.
"""

import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from .. import driver
from . import dispatcher, generators, kernels, rules
from .rules import Arguments
from .views import CPU, is_dense, is_plain, layout_of, range_of, view_at

# What has had its turn before a device's kernel, and must not see the CPU's work.
_ABOVE_KERNELS = functools.reduce(
    torch.DispatchKeySet.__or__,
    (
        torch.DispatchKeySet(getattr(torch.DispatchKey, key))
        for key in ("AutocastCPU", "AutocastCUDA", "AutogradFunctionality", "AutogradOther", "ADInplaceOrView")
    ),
)
_WAITING_TAGS = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}
_NUMBERS = (bool, int, float, complex)

# A CUDA tensor among the arguments: its parameter, its index if that is a list, the tensor, and how it is accessed.
Operand = tuple[str, int | None, Tensor, int]


class Operator:
    def __init__(self, name: str, key: str, native: Callable[..., Any]) -> None:
        self._name, self._family, self._native = name, rules.family(name), native
        self._overload = dispatcher.overload(name)
        self._is_dense = key == "CUDA"
        self._kernel = kernels.find(name) if self._is_dense else self._overload
        schema = self._overload._schema
        self._parameters = [parameter.name for parameter in schema.arguments]
        self._is_random = "generator" in self._parameters or (
            inspect.isfunction(self._kernel) and "generator" in inspect.signature(self._kernel).parameters
        )
        self._accesses = {
            parameter.name: rules.access(self._family, parameter, self._is_random)
            for parameter in schema.arguments
            if "Tensor" in str(parameter.type)
        }
        self._returned_arguments = [_aliased_parameter(result, schema) for result in schema.returns]
        self._takes_numbers = torch._C._should_allow_numbers_as_tensors(self._family)
        self._may_wait = not _WAITING_TAGS.isdisjoint(self._overload.tags)
        self._refused_types = rules.REFUSED_TYPES.get(self._family.removesuffix("_"), ()) if self._is_dense else ()

    def call(self, positional: Sequence[Any], options: Arguments) -> Any:
        arguments = dict(zip(self._parameters, positional, strict=False), **options)
        with torch._C.DisableTorchFunction(), torch._C._ExcludeDispatchKeyGuard(_ABOVE_KERNELS):
            if self._move_value(arguments):
                return self._overload(**arguments)
            operands = self._operands(arguments)
            if operands is None:
                # It raises the card's error before it launches anything, or else handles each tensor of a list apart.
                return self._native(*(arguments[name] for name in self._parameters[: len(positional)]), **options)
            if operands and operands[0][2].dtype in self._refused_types:
                raise rules.refusal(self._family, operands[0][2].dtype)
            device = operands[0][2].get_device() if operands else _take_device(arguments)
            if self._may_wait and rules.waits_for_device(self._overload, arguments):
                torch.cuda.current_stream(device).synchronize()
            stream = torch._C._cuda_getCurrentRawStream(device)
            run = self._record if driver.is_capturing(stream) else self._run
            results = run(device, stream, arguments, operands)
            return results[0] if len(results) == 1 else tuple(results) or None

    def _move_value(self, arguments: Arguments) -> bool:
        name = rules.ANYWHERE.get(self._family)
        value = arguments[name] if name else None
        if not (name and isinstance(value, Tensor) and value.is_cuda and not value.dim()):
            return False
        arguments[name] = value.to(arguments["self"].device)
        return arguments[name] is not value

    def _operands(self, arguments: Arguments) -> list[Operand] | None:
        """The CUDA tensors among the arguments, or None if the arguments are on devices that do not go together."""
        operands: list[Operand] = []
        are_together = True
        for name, access in self._accesses.items():
            value = arguments.get(name)
            if isinstance(value, _NUMBERS):
                if not self._takes_numbers:
                    arguments[name] = _as_tensor(value, arguments)
                continue
            if name == "self" and arguments.get("beta") == 0:
                access |= driver.MAY_BE_UNWRITTEN
            for index, tensor in enumerate(value) if isinstance(value, list) else ((None, value),):
                if not isinstance(tensor, Tensor):
                    continue
                if tensor.is_cuda:
                    operands.append((name, index, tensor, access))
                    are_together &= tensor.get_device() == operands[0][2].get_device()
                elif tensor.dim() or access & driver.WRITE:
                    are_together &= name in rules.ON_CPU.get(self._family, ())
        return operands if are_together else None

    def _run(self, device: int, stream: int, arguments: Arguments, operands: list[Operand]) -> list[Any]:
        generator = self._generator(device, arguments)
        # Sparse and nested tensors are copied. So is what comes with them, for it is not worth telling apart.
        if self._is_dense and all(is_plain(operand[2]) for operand in operands):
            ranges = [range_of(tensor, name, access) for name, _, tensor, access in operands]
            addresses = driver.borrow(device, stream, self._name, ranges)
            views = [view_at(at, layout_of(operand[2])) for at, operand in zip(addresses, operands, strict=True)]
            copies = [False] * len(operands)
        else:
            views, copies = [operand[2].cpu() for operand in operands], [True] * len(operands)
        places = [operand[:2] for operand in operands]
        try:
            results = self._compute(_with(arguments, places, views), generator)
        except RuntimeError as error:
            if "not resizable" not in str(error):
                raise
            # An `out` tensor has to grow.
            copies = [bool(operand[3] & driver.WRITE) for operand in operands]
            views = [view.clone() if is_copy else view for view, is_copy in zip(views, copies, strict=True)]
            results = self._compute(_with(arguments, places, views), generator)

        pairs: list[tuple[Tensor, Tensor]] = []
        for (_, _, tensor, access), view, is_copy in zip(operands, views, copies, strict=True):
            if not access & driver.WRITE:
                continue
            if not is_plain(tensor):
                _assign(tensor, view)
            elif _reshape_like(tensor, view) or is_copy:
                pairs.append((tensor, view))
        results = self._on_device(device, arguments, results, pairs)
        if pairs:
            ranges = [range_of(tensor, "result", driver.WRITE) for tensor, _ in pairs]
            for address, (tensor, value) in zip(driver.borrow(device, stream, self._name, ranges), pairs, strict=True):
                view_at(address, layout_of(tensor)).copy_(value)
        return results

    def _record(self, device: int, stream: int, arguments: Arguments, operands: list[Operand]) -> list[Any]:
        generator = self._generator(device, arguments)
        generator = generator and generator.graphsafe_get_state()
        places = [operand[:2] for operand in operands]
        blanks, results = self._rehearse(arguments, operands)
        for (_, _, tensor, access), blank in zip(operands, blanks, strict=True):
            if access & driver.WRITE:
                _reshape_like(tensor, blank)
        pairs: list[tuple[Tensor, Tensor]] = []
        results = self._on_device(device, arguments, results, pairs)

        ranges = [range_of(tensor, name, access) for name, _, tensor, access in operands]
        ranges += [range_of(tensor, "result", driver.WRITE) for tensor, _ in pairs]
        layouts = [layout_of(tensor) for tensor in [operand[2] for operand in operands] + [pair[0] for pair in pairs]]
        # The node keeps no CUDA tensor alive, and has the values that CPU tensors had at the capture.
        kept = _with(arguments, places, [None] * len(places))
        kept = {name: value.clone() if isinstance(value, Tensor) else value for name, value in kept.items()}

        def replay(addresses: Sequence[int]) -> None:
            with torch._C.DisableTorchFunction(), torch._C._ExcludeDispatchKeyGuard(_ABOVE_KERNELS):
                views = [view_at(address, layout) for address, layout in zip(addresses, layouts, strict=True)]
                values = self._compute(_with(kept, places, views), generator)
                for view, value in zip(views[len(places) :], self._new_tensors(values), strict=True):
                    if view.numel():
                        view.copy_(value)

        driver.record(device, stream, self._name, ranges, replay)
        return results

    def _rehearse(self, arguments: Arguments, operands: list[Operand]) -> tuple[list[Tensor], Sequence[Any]]:
        """The operands and the results of a call on tensors without data, or on zeros if there is no meta kernel."""

        def on(device: str) -> tuple[list[Tensor], Sequence[Any]]:
            blanks = [torch.zeros_like(operand[2], device=device) for operand in operands]
            blank_arguments = _with(arguments, [operand[:2] for operand in operands], blanks)
            if self._is_random:
                blank_arguments["generator"] = torch.Generator("cpu")
            return blanks, self._compute(blank_arguments, None)

        try:
            return on("meta")
        except NotImplementedError:
            return on("cpu")

    def _generator(self, device: int, arguments: Arguments) -> torch.Generator | None:
        if self._is_random and arguments.get("dropout_p") != 0:
            return generators.chosen(arguments.get("generator"), device)
        return None

    def _compute(self, arguments: Arguments, generator: torch.Generator | None) -> Sequence[Any]:
        if generator:
            arguments["generator"] = generators.draw(generator)
        try:
            results = self._kernel(**arguments)
        except (IndexError, RuntimeError) as error:
            if rules.DEVICE_ASSERTION.search(str(error)):
                raise torch.AcceleratorError(f"CUDA error: device-side assert triggered\n{error}") from None
            raise
        return (results,) if len(self._returned_arguments) == 1 else results or ()

    def _on_device(
        self, device: int, arguments: Arguments, results: Sequence[Any], pairs: list[tuple[Tensor, Tensor]]
    ) -> list[Any]:
        """The results as the caller gets them. Each new tensor is added to `pairs`, with the values that it needs."""

        def allocate(value: Any) -> Any:
            if isinstance(value, list | tuple):
                return [allocate(item) for item in value]
            if not isinstance(value, Tensor):
                return value
            if not is_plain(value):
                return value.to(device)
            strides = value.contiguous().stride() if 0 in value.stride() and value.numel() > 1 else value.stride()
            tensor = torch.empty_strided(value.shape, strides, dtype=value.dtype, device=_cuda(device))
            pairs.append((tensor, value))
            return tensor

        named = zip(self._returned_arguments, results, strict=True)
        return [arguments[name] if name else allocate(result) for name, result in named]

    def _new_tensors(self, results: Sequence[Any]) -> Iterator[Tensor]:
        for name, result in zip(self._returned_arguments, results, strict=True):
            if not name:
                values = result if isinstance(result, list | tuple) else [result]
                yield from (value for value in values if isinstance(value, Tensor))


def _aliased_parameter(result: Any, schema: Any) -> str | None:
    """The parameter whose argument an operator returns, after changing it."""
    if not (result.alias_info and result.alias_info.is_write):
        return None
    aliases = (p for p in schema.arguments if p.alias_info and p.alias_info.before_set == result.alias_info.before_set)
    return str(next(aliases).name)


def _with(arguments: Arguments, places: Sequence[tuple[str, int | None]], values: Sequence[Any]) -> Arguments:
    """A copy of the arguments that has other values in some places."""
    changed = arguments.copy()
    for (name, index), value in zip(places, values, strict=False):
        if index is None:
            changed[name] = value
        else:
            if changed[name] is arguments[name]:
                changed[name] = arguments[name].copy()
            changed[name][index] = value
    return changed


def _as_tensor(number: complex, arguments: Arguments) -> Tensor:
    """The dispatcher hands Python a number where C++ had wrapped one in a tensor. This promotes as that did."""
    other = next(value for value in arguments.values() if isinstance(value, Tensor))
    dtype = torch.result_type(other, number)
    if other.dim() and dtype == other.dtype and dtype.is_floating_point:
        dtype = torch.float64
    return torch.tensor(number, device=CPU, dtype=torch.int64 if dtype == torch.uint8 else dtype).to(dtype)


def _take_device(arguments: Arguments) -> int:
    """The device that a factory is asked for. The CPU takes its place."""
    index = arguments["device"].index
    arguments["device"] = CPU
    return int(torch.cuda.current_device() if index is None else index)


@functools.cache
def _cuda(index: int) -> torch.device:
    return torch.device("cuda", index)


def _reshape_like(tensor: Tensor, view: Tensor) -> bool:
    """Follows a kernel that has resized its output, and says whether it had."""
    if tensor.shape == view.shape:
        return False
    tensor.resize_(view.shape)
    if is_dense(view):
        tensor.as_strided_(view.shape, view.stride())
    return True


def _assign(tensor: Tensor, value: Tensor) -> None:
    """Gives a sparse or nested tensor the value of one on the CPU."""
    value = value.to(tensor.device)
    if not tensor.is_nested:
        (tensor.zero_() if tensor.is_sparse else tensor).resize_as_sparse_(value)
    tensor.copy_(value)
