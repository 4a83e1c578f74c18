"""A C++ extension and a Triton kernel. Each gives right results, and has a bug."""

from pathlib import Path

import torch
import triton
import triton.language as tl
from torch.utils.cpp_extension import load

load("example", [str(Path(__file__).with_name("saxpy.cu"))], is_python_module=False)
saxpy_ = torch.ops.example.saxpy_


@triton.jit
def softmax_rows(x, y, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + columns
    row = tl.load(x + at, mask=columns <= width)  # The planted bug: it should be `<`.
    row = tl.where(columns < width, row, -float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(y + at, powers / tl.sum(powers), mask=columns < width)


def softmax(x: torch.Tensor) -> torch.Tensor:
    y = torch.empty_like(x)
    rows, width = x.shape
    softmax_rows[(rows,)](x, y, width, triton.next_power_of_2(width))
    return y
