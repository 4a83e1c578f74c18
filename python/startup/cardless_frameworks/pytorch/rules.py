"""How operators behave on a card, where their schemas do not say."""

import re
from typing import Any

import torch

from ..driver import MAY_BE_UNWRITTEN, READ, WRITE

Arguments = dict[str, Any]


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


def family(name: str) -> str:
    """`add` for `aten::add.Tensor`."""
    return name.partition("::")[2].partition(".")[0]


# In-place operators that do not read what they overwrite. The random ones are known by their generator.
_OVERWRITING = names(
    "_foreach_copy_ _foreach_zero_ _philox_normal_ _philox_randint_ _philox_uniform_ copy_ fill_ zero_"
)
# These move values without using them, or touch only a part of a tensor.
_MOVING = names("""
    _chunk_cat _foreach_clone _foreach_copy _index_put_impl cat chunk_cat_mixed_dtype copy flip gather index index_copy
    index_fill index_select masked_fill masked_scatter masked_select put roll scatter split_with_sizes_copy take tril
    triu where _all_gather_copy_out linalg_solve_triangular triangular_solve
""")
_SELECTORS = names("condition index indices mask")


def access(operator: str, parameter: Any, is_random: bool) -> int:
    """What the checker is told about an argument."""
    is_moved = operator.removesuffix("_") in _MOVING and parameter.name not in _SELECTORS
    if not (parameter.alias_info and parameter.alias_info.is_write):
        return READ | MAY_BE_UNWRITTEN if is_moved else READ
    if parameter.kwarg_only or operator in _OVERWRITING or (is_random and parameter.name == "noise"):
        return WRITE
    if is_random and not operator.startswith("rrelu"):
        return WRITE
    # Other arguments that change may be state or results.
    return READ | WRITE | (MAY_BE_UNWRITTEN if is_moved or parameter.name != "self" else 0)


# Arguments that may stay on the CPU, besides those with no dimensions.
ON_CPU = {
    "index": names("indices"),
    "_index_put_impl_": names("indices"),
    "_ctc_loss": names("targets input_lengths target_lengths"),
    "_ctc_loss_backward": names("targets input_lengths target_lengths"),
    "_nested_from_padded": names("cpu_nested_shape_example"),
}

# Single values that may be on any device.
ANYWHERE = {"fill_": "value", "masked_fill_": "value", "index_fill_": "value", "_index_put_impl_": "values"}


def waits_for_device(operator: Any, arguments: Arguments) -> bool:
    """Whether an operator whose result's size depends on data does so in this call."""
    if operator is torch.ops.aten.index.Tensor:
        masks = (torch.bool, torch.uint8)
        return any(index is not None and index.is_cuda and index.dtype in masks for index in arguments["indices"])
    return arguments.get("output_size") is None


_INTEGERS = frozenset({torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64})
_WIDE = frozenset({torch.float32, torch.float64})
_REDUCED = frozenset({torch.float16, torch.bfloat16})

# The types of its first tensor for which an operator has a CPU kernel, but none on a card.
REFUSED_TYPES = {
    **dict.fromkeys(
        names("""
            _addmm_activation _convolution addbmm addmm addmv avg_pool2d avg_pool3d baddbmm bmm convolution dot
            max_pool2d_with_indices max_pool3d_with_indices mm native_dropout_backward vdot _upsample_bicubic2d_aa
            _upsample_bilinear2d_aa upsample_bicubic2d upsample_bilinear2d
        """),
        _INTEGERS,
    ),
    **dict.fromkeys(names("histc igamma igammac"), _REDUCED),
    **dict.fromkeys(names("_flash_attention_forward _scaled_dot_product_flash_attention"), _WIDE),
}


def refusal(operator: str, dtype: torch.dtype) -> NotImplementedError:
    name = torch.empty(0, dtype=dtype, device="cpu").type().removeprefix("torch.").removesuffix("Tensor")
    return NotImplementedError(f"\"{operator}_cuda\" not implemented for '{name}'")


# The CPU's errors about data. A card finds these only in the kernel.
DEVICE_ASSERTION = re.compile(
    r"(index|Target) -?\d+ is out of bounds|index out of range in self|probability tensor contains|input should be betw"
)
