"""All of these pass with `pytest --cardless`. `pytest --cardless-check` fails the two that meet a bug."""

import torch
from kernels import saxpy_, softmax


def test_saxpy() -> None:
    x = torch.arange(1000.0, device="cuda")
    y = torch.ones(1000, device="cuda")
    saxpy_(y, 2, x)
    torch.testing.assert_close(y, 2 * x + 1)


def test_softmax_of_whole_blocks() -> None:
    x = torch.randn(8, 128, device="cuda")
    torch.testing.assert_close(softmax(x), x.softmax(1))


def test_softmax_of_ragged_rows() -> None:
    x = torch.randn(8, 100, device="cuda")
    torch.testing.assert_close(softmax(x), x.softmax(1))
