"""The fused cells of LSTMs and GRUs. A cell's workspace holds what its gradient needs."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .types import accumulated, like


def _biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return accumulated(gates) if bias is None else accumulated(gates) + bias


def lstm_cell(
    input_gates: Tensor,
    hidden_gates: Tensor,
    cx: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> Any:
    i, f, g, o = (_biased(input_gates, input_bias) + _biased(hidden_gates, hidden_bias)).chunk(4, 1)
    i, f, g, o = i.sigmoid(), f.sigmoid(), g.tanh(), o.sigmoid()
    cy = f * cx + i * g
    return like(input_gates, o * cy.tanh(), cy, torch.cat([i, f, g, o], 1))


def lstm_cell_backward(
    grad_hy: Tensor | None, grad_cy: Tensor | None, cx: Tensor, cy: Tensor, workspace: Tensor, has_bias: bool
) -> Any:
    if grad_hy is None and grad_cy is None:
        return None, None, None
    i, f, g, o = accumulated(workspace).chunk(4, 1)
    squashed = accumulated(cy).tanh()
    hidden = torch.zeros_like(squashed) if grad_hy is None else grad_hy
    cell = hidden * o * (1 - squashed * squashed) + (0 if grad_cy is None else grad_cy)
    parts = [cell * g * i * (1 - i), cell * cx * f * (1 - f), cell * i * (1 - g * g), hidden * squashed * o * (1 - o)]
    gates = torch.cat(parts, 1)
    return like(workspace, gates, cell * f, gates.sum(0) if has_bias else None)


def gru_cell(
    input_gates: Tensor,
    hidden_gates: Tensor,
    hx: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> Any:
    input_r, input_z, input_n = _biased(input_gates, input_bias).chunk(3, 1)
    hidden_r, hidden_z, hidden_n = _biased(hidden_gates, hidden_bias).chunk(3, 1)
    r, z = (input_r + hidden_r).sigmoid(), (input_z + hidden_z).sigmoid()
    n = (input_n + r * hidden_n).tanh()
    return like(input_gates, n + z * (hx - n), torch.cat([r, z, n, accumulated(hx), hidden_n], 1))


def gru_cell_backward(grad_hy: Tensor, workspace: Tensor, has_bias: bool) -> Any:
    r, z, n, hx, hidden_n = accumulated(workspace).chunk(5, 1)
    grad_z = grad_hy * (hx - n) * z * (1 - z)
    grad_n = grad_hy * (1 - z) * (1 - n * n)
    grad_r = grad_n * hidden_n * r * (1 - r)
    inputs, hiddens = torch.cat([grad_r, grad_z, grad_n], 1), torch.cat([grad_r, grad_z, grad_n * r], 1)
    biases = (inputs.sum(0), hiddens.sum(0)) if has_bias else (None, None)
    return like(workspace, inputs, hiddens, grad_hy * z, *biases)


KERNELS: dict[str, Callable[..., Any]] = {
    "_thnn_fused_lstm_cell": lstm_cell,
    "_thnn_fused_lstm_cell_backward_impl": lstm_cell_backward,
    "_thnn_fused_gru_cell": gru_cell,
    "_thnn_fused_gru_cell_backward": gru_cell_backward,
}
