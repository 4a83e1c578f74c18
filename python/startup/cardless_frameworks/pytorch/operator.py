"""One of PyTorch's operators, run by a CPU kernel on the device's memory.

A call waits until its stream has nothing before it, and then runs on the calling thread: only then are the sizes of its
results known. While the stream captures a graph, the sizes come from the operator's meta kernel, and the call becomes a
node. A model makes thousands of calls in a step, so the usual path is kept short.
"""

import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from .. import driver
from . import dispatcher, generators, kernels, rules, views
from .operands import Operands, Results
from .rules import Arguments
from .views import CPU, is_plain, layout_of, view_at

# What has had its turn before a device's kernel, and must not see the CPU's work.
_ABOVE_KERNELS = functools.reduce(
    torch.DispatchKeySet.__or__,
    (
        torch.DispatchKeySet(getattr(torch.DispatchKey, key))
        for key in ("AutocastCPU", "AutocastCUDA", "AutogradFunctionality", "AutogradOther", "ADInplaceOrView")
    ),
)
_WAITING_TAGS = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}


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
        self._is_mutating = schema.is_mutable
        self._returned_arguments = [_aliased_parameter(result, schema) for result in schema.returns]
        self._takes_numbers = torch._C._should_allow_numbers_as_tensors(self._family)
        self._may_wait = not _WAITING_TAGS.isdisjoint(self._overload.tags)
        self._refused_types = rules.REFUSED_TYPES.get(self._family.removesuffix("_"), ()) if self._is_dense else ()
        self._may_be_on_cpu = rules.ON_CPU.get(self._family, frozenset())
        self._may_be_anywhere = rules.ANYWHERE.get(self._family)

    def call(self, positional: Sequence[Any], options: Arguments) -> Any:
        arguments = dict(zip(self._parameters, positional, strict=False), **options)
        with torch._C.DisableTorchFunction(), torch._C._ExcludeDispatchKeyGuard(_ABOVE_KERNELS):
            if self._may_be_anywhere and _move_to_self(arguments, self._may_be_anywhere):
                return self._overload(**arguments)
            if not self._takes_numbers:
                _wrap_numbers(arguments, self._accesses)
            operands = Operands(arguments, self._accesses, self._may_be_on_cpu)
            if operands.are_mixed:
                # It raises the card's error before it launches anything, or else handles each tensor of a list apart.
                return self._native(*(arguments[name] for name in self._parameters[: len(positional)]), **options)
            if self._refused_types and operands.tensors[0].dtype in self._refused_types:
                raise rules.refusal(self._family, operands.tensors[0].dtype)
            device = operands.device if operands.tensors else _take_device(arguments)
            if self._may_wait and rules.waits_for_device(self._overload, arguments):
                torch.cuda.current_stream(device).synchronize()
            stream = torch._C._cuda_getCurrentRawStream(device)
            run = self._record if stream and driver.is_capturing(stream) else self._run
            results = run(device, stream, arguments, operands)
            return results[0] if len(results) == 1 else tuple(results) or None

    def _run(self, device: int, stream: int, arguments: Arguments, operands: Operands) -> list[Any]:
        generator = self._generator(device, arguments) if self._is_random else None
        # Sparse and nested tensors are copied, and so is whatever comes with them.
        are_copies = not self._is_dense
        if are_copies:
            values = [tensor.cpu() for tensor in operands.tensors]
        else:
            addresses = driver.borrow(device, stream, self._name, operands.ranges())
            values = operands.views(addresses, in_storage=self._is_mutating)
        try:
            computed = self._compute(operands.replaced(arguments, values), generator)
        except RuntimeError as error:
            if "not resizable" not in str(error):
                raise
            # An `out` tensor has to grow.
            views.forget_views()
            values = [view.clone() for view in operands.views(addresses, in_storage=False)]
            computed, are_copies = self._compute(operands.replaced(arguments, values), generator), True

        results = Results(device)
        if self._is_mutating:
            for tensor, value in operands.written(values):
                if not (self._is_dense or is_plain(tensor)):
                    _assign(tensor, value)
                elif _reshape_like(tensor, value) or are_copies:
                    results.add(tensor, value)
        returned = self._returned(arguments, computed, results)
        if results.values:
            addresses = driver.borrow(device, stream, self._name, results.ranges)
            for address, layout, value in zip(addresses, results.layouts, results.values, strict=True):
                views.store(address, layout, value)
        return returned

    def _record(self, device: int, stream: int, arguments: Arguments, operands: Operands) -> list[Any]:
        if not self._is_dense:
            raise NotImplementedError(f"cardless: capturing {self._name} of sparse or nested tensors is not supported")
        generator = self._generator(device, arguments) if self._is_random else None
        generator = generator and generator.graphsafe_get_state()
        blanks, computed = self._rehearse(arguments, operands)
        for tensor, blank in operands.written(blanks):
            _reshape_like(tensor, blank)
        results = Results(device)
        returned = self._returned(arguments, computed, results)

        ranges, layouts = operands.ranges() + results.ranges, results.layouts
        # The node keeps no CUDA tensor alive, and has the values that CPU tensors had at the capture.
        kept = operands.replaced(arguments, [None] * len(operands.tensors))
        kept = {name: value.clone() if isinstance(value, Tensor) else value for name, value in kept.items()}
        operands.tensors.clear()

        def replay(addresses: Sequence[int]) -> None:
            with torch._C.DisableTorchFunction(), torch._C._ExcludeDispatchKeyGuard(_ABOVE_KERNELS):
                values = operands.views(addresses, in_storage=False)
                computed = self._new_tensors(self._compute(operands.replaced(kept, values), generator))
                for address, layout, value in zip(addresses[len(values) :], layouts, computed, strict=True):
                    if address:
                        view_at(address, layout).copy_(value)

        driver.record(device, stream, self._name, ranges, replay)
        return returned

    def _rehearse(self, arguments: Arguments, operands: Operands) -> tuple[list[Tensor], Sequence[Any]]:
        """The operands and the results of a call on tensors without data, or on zeros if there is no meta kernel."""

        def on(device: str) -> tuple[list[Tensor], Sequence[Any]]:
            blanks = [torch.zeros_like(tensor, device=device) for tensor in operands.tensors]
            blank_arguments = operands.replaced(arguments, blanks)
            if self._is_random:
                blank_arguments["generator"] = torch.Generator("cpu")
            return blanks, self._compute(blank_arguments, None)

        try:
            return on("meta")
        except NotImplementedError:
            return on("cpu")

    def _generator(self, device: int, arguments: Arguments) -> torch.Generator | None:
        return None if arguments.get("dropout_p") == 0 else generators.chosen(arguments.get("generator"), device)

    def _compute(self, arguments: Arguments, generator: torch.Generator | None) -> Sequence[Any]:
        if generator:
            arguments["generator"] = generators.draw(generator)
        try:
            computed = self._kernel(**arguments)
        except (IndexError, RuntimeError) as error:
            if self._is_mutating:
                views.forget_views()
            if rules.DEVICE_ASSERTION.search(str(error)):
                raise torch.AcceleratorError(f"CUDA error: device-side assert triggered\n{error}") from None
            raise
        return (computed,) if len(self._returned_arguments) == 1 else computed or ()

    def _returned(self, arguments: Arguments, computed: Sequence[Any], results: Results) -> list[Any]:
        named = zip(self._returned_arguments, computed, strict=True)
        return [arguments[name] if name else results.allocate(value) for name, value in named]

    def _new_tensors(self, computed: Sequence[Any]) -> Iterator[Tensor]:
        for name, result in zip(self._returned_arguments, computed, strict=True):
            if not name:
                values = result if isinstance(result, list | tuple) else [result]
                yield from (value for value in values if isinstance(value, Tensor))


def _aliased_parameter(result: Any, schema: Any) -> str | None:
    """The parameter whose argument an operator returns, after changing it."""
    if not (result.alias_info and result.alias_info.is_write):
        return None
    aliases = (p for p in schema.arguments if p.alias_info and p.alias_info.before_set == result.alias_info.before_set)
    return str(next(aliases).name)


def _move_to_self(arguments: Arguments, name: str) -> bool:
    """Moves a single value from another CUDA device to that of `self`, and says whether it had to."""
    value = arguments[name]
    if isinstance(value, Tensor) and value.is_cuda and not value.dim():
        arguments[name] = value.to(arguments["self"].device)
    return arguments[name] is not value


def _wrap_numbers(arguments: Arguments, tensor_parameters: dict[str, int]) -> None:
    """The dispatcher hands Python a number where C++ had wrapped one in a tensor. These promote as those did."""
    for name in tensor_parameters:
        if type(number := arguments.get(name)) in (bool, int, float, complex):
            other = next(value for value in arguments.values() if isinstance(value, Tensor))
            dtype = torch.result_type(other, number)
            if other.dim() and dtype == other.dtype and dtype.is_floating_point:
                dtype = torch.float64
            arguments[name] = torch.tensor(number, device=CPU, dtype=dtype if dtype.is_signed else None).to(dtype)


def _take_device(arguments: Arguments) -> int:
    """The device that a factory is asked for. The CPU takes its place."""
    index = arguments["device"].index
    arguments["device"] = CPU
    return int(torch.cuda.current_device() if index is None else index)


def _reshape_like(tensor: Tensor, value: Tensor) -> bool:
    """Follows a kernel that has resized its output, and says whether it had."""
    if tensor.shape == value.shape:
        return False
    if tensor.numel():
        views.forget_views()
    tensor.resize_(value.shape)
    if layout_of(value).is_dense:
        tensor.as_strided_(value.shape, value.stride())
    return True


def _assign(tensor: Tensor, value: Tensor) -> None:
    """Gives a sparse or nested tensor the value of one on the CPU."""
    value = value.to(tensor.device)
    if not tensor.is_nested:
        (tensor.zero_() if tensor.is_sparse else tensor).resize_as_sparse_(value)
    tensor.copy_(value)
