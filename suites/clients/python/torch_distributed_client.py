# /// script
# dependencies = ["numpy==2.4.6", "setuptools==84.2.1", "torch==2.16.0", "triton==3.9.0"]
# ///
"""torch.distributed over NCCL, on two processes under torchrun, and the profiler."""

import copy
import os
import sys

import checks
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.testing import assert_close

if "RANK" not in os.environ:
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    os.execv(sys.executable, [*torchrun, "--nproc-per-node=2", *sys.argv])

rank = int(os.environ["RANK"])
torch.cuda.set_device(rank)
dist.init_process_group("nccl", device_id=torch.device("cuda", rank))


def collectives() -> None:
    x = torch.full([4], rank + 1.0, device="cuda")
    dist.all_reduce(x)
    assert x.tolist() == [3] * 4
    gathered = torch.empty(2, dtype=torch.int64, device="cuda")
    dist.all_gather_into_tensor(gathered, torch.tensor([rank + 5], device="cuda"))
    assert gathered.tolist() == [5, 6]
    sent, received = x + rank, torch.empty_like(x)
    both = [dist.P2POp(dist.isend, sent, 1 - rank), dist.P2POp(dist.irecv, received, 1 - rank)]
    for request in dist.batch_isend_irecv(both):
        request.wait()
    assert received.tolist() == [4 - rank] * 4
    dist.barrier()


def trains_as_one_process(wrap, norm: nn.Module) -> None:
    """With half of the batch in each process, the model ends as it does on the CPU with all of it."""
    torch.manual_seed(1)
    whole, batch = nn.Sequential(nn.Linear(6, 10), norm, nn.Tanh(), nn.Linear(10, 3)), torch.randn(8, 6)
    half = batch.chunk(2)[rank]
    parallel = wrap(copy.deepcopy(whole).cuda())
    for model, inputs in [(whole, batch), (parallel, half.cuda())]:
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for _ in range(3):
            optimizer.zero_grad()
            model(inputs).square().mean().backward()
            optimizer.step()
    assert_close(parallel.eval()(half.cuda()).cpu(), whole.eval()(half))


def data_parallel() -> None:
    def wrap(model: nn.Module) -> nn.Module:
        return nn.parallel.DistributedDataParallel(nn.SyncBatchNorm.convert_sync_batchnorm(model))

    trains_as_one_process(wrap, nn.BatchNorm1d(10))


def sharded() -> None:
    trains_as_one_process(fully_shard, nn.LayerNorm(10))
    trains_as_one_process(FullyShardedDataParallel, nn.LayerNorm(10))


def profiler() -> None:
    with torch.profiler.profile() as profile:
        torch.ones(4, 4, device="cuda").mm(torch.ones(4, 4, device="cuda"))
    assert "aten::mm" in profile.key_averages().table()


try:
    checks.run(collectives, data_parallel, sharded, profiler)
finally:
    dist.destroy_process_group()
