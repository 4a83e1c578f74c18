# /// script
# dependencies = ["numpy==2.4.6", "setuptools==84.2.1", "torch==2.16.0", "triton==3.9.0"]
# [tool.cardless]
# quick = true
# ///
"""What the checker finds in PyTorch programs, and that it finds nothing in right ones."""

import json
import os
import sys
import tempfile
from pathlib import Path

# This turns the checker on, and must come before PyTorch.
os.environ["CARDLESS_CHECK"] = (folder := tempfile.TemporaryDirectory()).name

# ruff: noqa: E402
import checks
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn

seen = set()


def findings() -> list[dict]:
    """Those since the last call, from this process's journal."""
    torch.cuda.synchronize()
    journals = Path(folder.name).glob(f"{os.getpid()}*.jsonl")
    records = [json.loads(line) for journal in journals for line in journal.read_text().splitlines()]
    new = [record for record in records if record.get("finding") and record["key"] not in seen]
    seen.update(record["key"] for record in new)
    return [record["finding"] for record in new if record["finding"]["kind"] not in ("leak", "failed-call")]


def only(kind: str) -> str:
    found = findings()
    assert found and {finding["kind"] for finding in found} == {kind}, found
    return json.dumps(found)


def this_line() -> str:
    return f"{Path(__file__).name}:{sys._getframe(1).f_lineno}"


def right_programs() -> None:
    model = nn.Sequential(nn.Conv1d(4, 8, 3), nn.BatchNorm1d(8), nn.Dropout(), nn.LSTM(8, 8)).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(2):
        x = model(torch.randn(2, 4, 10, device="cuda"))[0][None]
        F.cross_entropy(F.scaled_dot_product_attention(x, x, x)[0, 0], torch.arange(8, device="cuda")).backward()
        optimizer.step()
    partly = torch.empty(4, 4, device="cuda")
    partly[:, 0], partly[[1, 2], 1] = 1, 2
    assert partly[:, 0].sum() == 4 and torch.addmm(torch.empty_like(x[0, 0]), x[0, 0], x[0, 1], beta=0).isfinite().all()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        doubled = partly[:, 0] * 2 + 1
    graph.replay()
    assert doubled.tolist() == [3] * 4
    assert not (found := findings()), found


def unwritten_tensor() -> None:
    x, allocated = torch.empty(4, 4, device="cuda"), this_line()
    x[:, :3].zero_().sum()
    assert not findings()
    x.clone().sum()
    assert "aten::sum" in only("uninitialised")
    x.exp()
    assert allocated in only("uninitialised")


def missing_wait() -> None:
    for waits in (True, False):
        x, side = torch.zeros(8, device="cuda"), torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            x.add_(1)
        if waits:
            torch.cuda.current_stream().wait_stream(side)
        x.neg()
        assert not findings() if waits else "aten::add_" in only("stream-race")


@triton.jit
def fill(x, BLOCK: tl.constexpr):
    tl.store(x + tl.arange(0, BLOCK), 1)


def overrun() -> None:
    x, allocated = torch.ones(100, device="cuda") * 2, this_line()
    fill[(1,)](x, 128)
    report = only("out-of-bounds")
    assert allocated in report and "tl.store(x + tl.arange(0, BLOCK), 1)" in report, report


checks.run(right_programs, unwritten_tensor, missing_wait, overrun)
