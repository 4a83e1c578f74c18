"""Which operators run on the CPU."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from .. import driver
from ..environment import is_checking, say
from . import callers, copying, dispatcher, kernels
from .operator import Operator
from .rules import family, names

_CYCLES_IN_A_MICROSECOND = 1980
_NAMESPACES = ("aten::", "fsdp::", "quantization::", "c10d::check_for_nan")

# These launch no kernel: they allocate, make views, copy one value or answer a question.
_NATIVE = names("""
    _efficientzerotensor _fused_sdp_choice _local_scalar_dense _nested_compute_contiguous_strides_offsets
    _nested_view_from_buffer _reshape_alias as_strided empty empty_strided is_set_to record_stream resize_ set_ unfold
    view view_as_complex view_as_real
""")

# These have no CUDA kernel of their own, but launch kernels without going through the dispatcher.
_COMPOSITE = ["aten::convolution", "aten::_convolution"]

# Of the operators on sparse and nested tensors, only these launch kernels. The rest call dense operators.
_SPARSE = names("""
    _coalesce _sparse_csr_prod _sparse_csr_sum _sparse_log_softmax _sparse_log_softmax_backward_data
    _sparse_mask_projection _sparse_softmax _sparse_softmax_backward_data _sparse_sparse_matmul _sparse_sum_backward
    _to_dense _to_sparse _to_sparse_bsc _to_sparse_bsr _to_sparse_csc _to_sparse_csr add add_ addmm addmm_ addmv bmm
    hspmm index_select mm mul mul_ mv sparse_mask sparse_sampled_addmm sspaddmm triangular_solve
""")
_NESTED = names("""
    _native_multi_head_attention _nested_tensor_softmax_with_shape _softmax _transform_bias_rescale_qkv
    _transformer_encoder_layer_fwd add add_ bmm matmul mul mul_ native_layer_norm native_layer_norm_backward
    to_padded_tensor
""")


def run_operators_on_cpu() -> None:
    dense = {name for name in _registered("CUDA") if family(name) not in _NATIVE}
    _replace("CUDA", sorted(dense.union(_COMPOSITE)))
    for key, chosen in [("SparseCUDA", _SPARSE), ("SparseCsrCUDA", _SPARSE), ("NestedTensorCUDA", _NESTED)]:
        _replace(key, [name for name in _registered(key) if family(name) in chosen])
    copy = functools.partial(
        copying.copy, dispatcher.current_kernel("aten::copy_", "CUDA"), _on_cpu("aten::copy_", "CUDA")
    )
    dispatcher.replace("CUDA", [("aten::copy_", callers.naming_caller(copy) if is_checking() else copy)])
    torch._C._cuda_sleep = _sleep


def run_companion_on_cpu(namespace: str) -> None:
    """For torchvision and torchaudio, whose operators count as built-in."""
    _replace("CUDA", list(_registered("CUDA", (f"{namespace}::",))))


def _sleep(cycles: int) -> None:
    device = torch.cuda.current_device()
    driver.sleep(device, torch.cuda.current_stream().cuda_stream, cycles // _CYCLES_IN_A_MICROSECOND)


def _registered(key: str, namespaces: tuple[str, ...] = _NAMESPACES) -> Iterator[str]:
    registered = torch._C._dispatch_get_registrations_for_dispatch_key(key)
    return (name for name in registered if name.startswith(namespaces))


def _replace(key: str, operators: list[str]) -> None:
    wrap = callers.naming_caller if is_checking() else lambda kernel: kernel
    dispatcher.replace(key, [(name, wrap(_on_cpu(name, key))) for name in operators])


def _on_cpu(name: str, key: str) -> Callable[..., Any]:
    if family(name) in kernels.WITHOUT_DATA:
        return kernels.WITHOUT_DATA[family(name)]
    native = dispatcher.current_kernel(name, key)
    operator: Operator | None = None

    @dispatcher.hidden_from_dynamo
    def kernel(*arguments: Any, **options: Any) -> Any:
        nonlocal operator
        # A program uses few of the operators, and reading all their schemas would slow its start.
        if operator is None:
            _announce()
            operator = Operator(name, key, native)
        try:
            return operator.call(arguments, options)
        except driver.DriverError as error:
            raise torch.AcceleratorError(str(error)) from None

    return kernel


@functools.cache
def _announce() -> None:
    say("PyTorch's built-in operators run through its CPU kernels; extensions and Triton kernels run from their PTX")
