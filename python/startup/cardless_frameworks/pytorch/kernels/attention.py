"""Flash, memory-efficient and cuDNN attention, and their gradients.

They compute the same thing, and differ in their masks and in how their results are laid out. Compiled code relies on
those layouts, so each result is made as the operator's meta kernel says.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .. import dispatcher
from ..rules import Arguments

_TOP_LEFT, _BOTTOM_RIGHT = 1, 2


@dataclass
class _Attention:
    """Attention over tensors of batch × heads × length × features, in single precision."""

    query: Tensor
    key: Tensor
    value: Tensor
    bias: Tensor | None
    scale: float
    # How many keys before and after its own a query sees, and whether the last query's own key is the last.
    before: int | None
    after: int | None
    ends_align: bool
    dropout: float
    generator: torch.Generator

    def forward(self) -> tuple[Tensor, Tensor]:
        scores = self._scores()
        sums = scores.logsumexp(-1)
        # A query that sees no key gives zeros.
        sums.masked_fill_(sums == -math.inf, 0)
        weights = scores.sub_(sums[..., None]).exp_()
        return (weights * self._kept(weights) if self.dropout else weights) @ self._for_each_head(self.value), sums

    def backward(self, grad: Tensor, output: Tensor, sums: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        grad = grad.float()
        weights = self._scores().sub_(sums[..., None]).exp_()
        kept = self._kept(weights) if self.dropout else 1
        grad_weights = grad @ self._for_each_head(self.value).mT * kept
        grad_scores = weights * (grad_weights - (grad * output).sum(-1, keepdim=True))
        return (
            grad_scores @ self._for_each_head(self.key) * self.scale,
            self._for_each_group(grad_scores.mT @ self.query.float() * self.scale, self.key),
            self._for_each_group((weights * kept).mT @ grad, self.value),
            grad_scores,
        )

    def _scores(self) -> Tensor:
        scores = (self.query.float() @ self._for_each_head(self.key).mT).mul_(self.scale)
        if self.bias is not None:
            scores += self.bias
        queries, keys = scores.shape[-2:]
        own = keys - queries if self.ends_align else 0
        everything = scores.new_ones(queries, keys, dtype=torch.bool)
        if self.after is not None:
            scores.masked_fill_(everything.triu(own + self.after + 1), -math.inf)
        if self.before is not None:
            scores.masked_fill_(everything.tril(own - self.before - 1), -math.inf)
        return scores

    def _kept(self, weights: Tensor) -> Tensor:
        mask = weights.new_empty(weights.shape).bernoulli_(1 - self.dropout, generator=self.generator)
        return mask / (1 - self.dropout) if self.dropout < 1 else mask

    def _for_each_head(self, grouped: Tensor) -> Tensor:
        heads = self.query.size(1) // grouped.size(1)
        return grouped.float() if heads == 1 else grouped.float().repeat_interleave(heads, 1)

    def _for_each_group(self, gradient: Tensor, grouped: Tensor) -> Tensor:
        return gradient.unflatten(1, (grouped.size(1), -1)).sum(2)


class _Call:
    """The arguments of any of the operators, as one attention for each sequence of a packed batch."""

    def __init__(self, name: str, arguments: Arguments) -> None:
        self._arguments = arguments
        self._is_flash = "flash" in name
        # The operators under `scaled_dot_product_attention` have heads before length, and the others after it.
        self._has_heads_first = name.startswith("_scaled")
        for unsupported in ("alibi_slopes", "block_table", "seqused_k", "seqlen_k", "grad_logsumexp"):
            if arguments.get(unsupported) is not None:
                raise NotImplementedError(f"cardless: aten::{name} is not supported with `{unsupported}`")
        blanks = {key: _on_meta(value) for key, value in arguments.items()}
        device = arguments["query"].device
        self.results = [_zeros_like(result, device) for result in dispatcher.overload(f"aten::{name}")(**blanks)]

    def given(self, *names: str) -> Any:
        """The argument with one of these names, which differ among the operators."""
        return next((value for name in names if (value := self._arguments.get(name)) is not None), None)

    def heads_first(self, tensor: Tensor) -> Tensor:
        return tensor if self._has_heads_first else (tensor if tensor.dim() == 4 else tensor[None]).transpose(1, 2)

    def sums_of(self, sums: Tensor, sequence: int, rows: slice) -> Tensor:
        """One sequence's part of the log-sum-exp, which has padding, or a last axis of one, or is packed."""
        if sums.dim() == 2:
            return sums[None, :, rows]
        batch = sums[sequence : sequence + 1] if self._starts("q") else sums
        return batch.flatten(2)[..., : rows.stop - rows.start]

    def sequences(self, seed: int) -> Iterator[tuple[slice, slice, _Attention]]:
        query, key, value = (self.heads_first(self._arguments[name]) for name in ("query", "key", "value"))
        mask, scale = self.given("custom_mask_type"), self.given("scale")
        before, after = (self.given(f"window_size_{side}") for side in ("left", "right"))
        if window := self.given("window_size"):
            before = window - 1
        generator = torch.Generator("cpu").manual_seed(seed)
        all_rows = itertools.pairwise(self._starts("q") or [0, query.size(2)])
        all_columns = itertools.pairwise(self._starts("k") or [0, key.size(2)])
        for rows, columns in zip(
            itertools.starmap(slice, all_rows), itertools.starmap(slice, all_columns), strict=True
        ):
            attention = _Attention(
                query[:, :, rows],
                key[:, :, columns],
                value[:, :, columns],
                bias=self.given("attn_bias", "bias"),
                scale=query.size(-1) ** -0.5 if scale is None else scale,
                before=None if before == -1 else before,
                after=0 if self.given("is_causal") or mask else None if after == -1 else after,
                ends_align=self._is_flash or mask == _BOTTOM_RIGHT,
                dropout=self.given("dropout_p") or 0,
                generator=generator,
            )
            yield rows, columns, attention

    def _starts(self, side: str) -> list[int]:
        starts = self.given(f"cum_seq_{side}", f"cu_seqlens_{side}")
        return [] if starts is None else list(starts.tolist())


def _on_meta(value: Any) -> Any:
    if isinstance(value, Tensor):
        return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device="meta")
    return value


def _zeros_like(value: Any, device: torch.device) -> Any:
    if isinstance(value, Tensor):
        return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device=device).fill_(0)
    return value


def _seed_word(state: Tensor) -> Tensor:
    return state.view(-1)[:1].view(torch.int64)


def _forward(name: str) -> Callable[..., Any]:
    def kernel(generator: torch.Generator | None = None, **arguments: Any) -> Any:
        call = _Call(name, arguments)
        output, sums = call.results[:2]
        if output.is_meta:
            return call.results
        # The gradient makes the same mask from the seed.
        seed = generator.initial_seed() if generator else 0
        _seed_word(next(r for r in call.results[2:] if isinstance(r, Tensor) and r.itemsize == 8)).fill_(seed)
        for sequence, (rows, _, attention) in enumerate(call.sequences(seed)):
            call.heads_first(output)[:, :, rows], log_sums = attention.forward()
            if sums is not None and sums.numel():
                call.sums_of(sums, sequence, rows).copy_(log_sums)
        return call.results

    return kernel


def _backward(name: str) -> Callable[..., Any]:
    def kernel(**arguments: Any) -> Any:
        call = _Call(name, arguments)
        if arguments["query"].is_meta:
            return call.results
        grad, output = call.heads_first(call.given("grad_out", "grad_out_")), call.heads_first(arguments["out"])
        seed = int(_seed_word(call.given("philox_seed", "rng_state"))) if arguments["dropout_p"] else 0
        for sequence, (rows, columns, attention) in enumerate(call.sequences(seed)):
            sums = call.sums_of(arguments["logsumexp"], sequence, rows)
            *gradients, grad_scores = attention.backward(grad[:, :, rows], output[:, :, rows], sums)
            for result, part, gradient in zip(call.results, (rows, columns, columns), gradients, strict=False):
                call.heads_first(result)[:, :, part] = gradient
            if attention.bias is not None and call.results[3:] and (grad_bias := call.results[3]) is not None:
                if grad_bias.dim():
                    grad_bias.copy_(grad_scores.sum_to_size(grad_bias.shape))
        return call.results

    return kernel


_FUSED = [f"_scaled_dot_product_{kind}_attention" for kind in ("flash", "efficient", "cudnn")]
_PACKED = [f"_{kind}_attention" for kind in ("flash", "efficient")]

KERNELS = {name: _forward(name) for name in _FUSED + [f"{name}_forward" for name in _PACKED]}
KERNELS |= {f"{name}_backward": _backward(f"{name}_backward") for name in _FUSED + _PACKED}
