# /// script
# dependencies = ["expecttest==0.3.0", "numpy==2.4.6", "torch==2.16.0"]
# [tool.cardless]
# options = ["--log", "off"]
# timeout = 7200
# ///
"""PyTorch's own table of operators, `op_db`: values and gradients on the device against the CPU's."""

import argparse
import sys
import tomllib
import warnings
from collections import Counter
from itertools import islice
from pathlib import Path

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

# For results that are not integers, by the type of the inputs.
TOLERANCES = {torch.float32: 1e-4, torch.bfloat16: 5e-2, torch.int64: 1e-4}
EXPECTED = tomllib.loads(Path(__file__).with_name("torch_op_db_differences.toml").read_text())
AGREE_ON_THE_CARD = Path(__file__).parents[1] / "h100/torch_op_db.txt"


def evaluate(op, sample, device: str, with_gradients: bool) -> list:
    leaves = []

    def move(value):
        if isinstance(value, torch.Tensor) and value.is_cuda:
            value = value.detach().to(device, copy=True).requires_grad_(value.requires_grad)
            leaves.extend([value] if value.requires_grad else [])
        elif isinstance(value, torch.device | str) and str(value).startswith("cuda"):
            return device
        return value

    first, arguments, options = tree_map(move, (sample.input, sample.args, sample.kwargs))
    results = tree_leaves(sample.output_process_fn_grad(op(first, *arguments, **options)))
    outputs = [x for x in results if isinstance(x, torch.Tensor) and x.requires_grad and x.layout == torch.strided]
    if with_gradients and outputs and leaves:
        weights = [torch.linspace(0.5, 1, x.numel()).reshape(x.shape).to(x.device, x.dtype) for x in outputs]
        results += torch.autograd.grad(outputs, leaves, weights, allow_unused=True)
    return results


def compare(op, dtype: torch.dtype, samples: int) -> None:
    with_gradients = op.supports_autograd and all(dtype in op.supported_backward_dtypes(d) for d in ("cpu", "cuda"))
    for sample in islice(op.sample_inputs("cuda", dtype, requires_grad=with_gradients), samples):
        expected, actual = (evaluate(op, sample, device, with_gradients) for device in ("cpu", "cuda"))
        assert len(actual) == len(expected)
        for ours, theirs in zip(actual, expected):
            is_inexact = isinstance(theirs, torch.Tensor) and (theirs.is_floating_point() or theirs.is_complex())
            limit = TOLERANCES[dtype] if is_inexact else 0
            torch.testing.assert_close(ours, theirs, atol=limit, rtol=limit, equal_nan=True, check_device=False)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these operators")
    parser.add_argument("--samples", type=int, default=2, help="inputs for each operator and type")
    parser.add_argument("--part", type=int, nargs=2, default=(0, 1), metavar=("I", "N"), help="the Ith of N parts")
    parser.add_argument("--record", type=Path, help="on a GPU: save the pairs that agree in this file")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    causes = {name: cause for cause, names in EXPECTED.items() for name in names}
    on_the_card = set(AGREE_ON_THE_CARD.read_text().splitlines())
    counts, agreeing, tried = Counter(), [], set()
    for op in op_db[options.part[0] :: options.part[1]]:
        for dtype in TOLERANCES:
            is_chosen = not options.names or op.name in options.names or op.full_name in options.names
            if not (is_chosen and op.supports_dtype(dtype, "cuda") and op.supports_dtype(dtype, "cpu")):
                continue
            tried.add(pair := f"{op.full_name} {dtype}")
            try:
                compare(op, dtype, options.samples)
                counts["agree"] += 1
                agreeing.append(pair)
            except Exception as error:
                cause = causes.get(pair) if pair in on_the_card else "differs on the card too"
                counts[cause or "unexplained"] += 1
                if not cause:
                    print(pair, type(error).__name__, " ".join(str(error).split())[:200], flush=True)
    for outcome, count in counts.most_common():
        print(f"{count:6} {outcome}")
    if options.record:
        options.record.write_text("".join(f"{pair}\n" for pair in agreeing))
        return 0
    wanted = tried & on_the_card
    print(f"{len(wanted & set(agreeing))} of the {len(wanted)} that agree on the card agree here")
    return int("unexplained" in counts)


sys.exit(main())
