# /// script
# dependencies = ["numpy==2.4.6", "setuptools==84.2.1", "torch==2.16.0", "triton==3.9.0"]
# ///
"""PyTorch's built-in operators, which must behave as they do on a device."""

import copy
import re
import threading
from collections.abc import Callable
from contextlib import contextmanager

import checks
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

torch.manual_seed(1)
a, b = torch.randn(2, 24, 40)


@contextmanager
def raises(kind: type[Exception], pattern: str):
    try:
        yield
    except kind as error:
        assert re.search(pattern, str(error)), error
    else:
        raise AssertionError(f"nothing raised {pattern!r}")


def agree(function: Callable, *inputs: torch.Tensor, **tolerances: float) -> None:
    """Values and gradients on the device are the CPU's."""
    results = []
    for device in ("cpu", "cuda"):
        leaves = [x.to(device, copy=True).requires_grad_(x.is_floating_point()) for x in inputs]
        moved = copy.deepcopy(function).to(device) if isinstance(function, nn.Module) else function
        output = moved(*leaves)
        output = output[0] if isinstance(output, tuple) else output
        assert output.device.type == device
        leaves += list(moved.parameters()) if isinstance(moved, nn.Module) else []
        gradients = torch.autograd.grad(output.float().sin().sum(), [x for x in leaves if x.requires_grad])
        results.append([output, *gradients])
    assert_close(results[1], results[0], check_device=False, **tolerances)


def operators() -> None:
    agree(lambda x, y: (x.T[::2] @ y).softmax(1).cumsum(0) % 0.3 + 1, a, b)
    agree(lambda x, y: torch.cat([x[x > 0], y[[3, 1], 2:9].flatten()]).sort().values, a, b)
    agree(lambda x: torch.fft.rfft(x).conj().imag, a)
    agree(lambda x: torch.linalg.solve(x[:, :24] + 9 * torch.eye(24, device=x.device), x), a)
    assert torch.arange(5, device="cuda").bitwise_and(6).tolist() == [0, 0, 2, 2, 4]
    assert torch.tril_indices(2, 2, device="cuda:1").device == torch.device("cuda:1")


def views_and_outputs() -> None:
    x = a.cuda()
    x[3:5, ::3].mul_(2).T.add_(1)
    expected = a.clone()
    expected[3:5, ::3].mul_(2).T.add_(1)
    assert_close(x.cpu(), expected)
    for size in [(0,), (), (2000,), (24, 40)]:
        out = torch.empty(size, device="cuda")
        assert torch.neg(x, out=out) is out
        assert_close(out.cpu(), -expected)
    with raises(RuntimeError, "single memory location"):
        x.view(-1)[1:].add_(x.view(-1)[:-1])
    assert_close(a.T.half().cuda().double().contiguous().cpu(), a.T.half().double())


def errors() -> None:
    x = a.cuda()
    for mixed in [lambda: x + a, lambda: x @ a.T, lambda: x * x.to(1), lambda: torch.cat([x, a])]:
        with raises(RuntimeError, "Expected all tensors to be on the same device"):
            mixed()
    with raises(RuntimeError, "should be the same|same device"):
        nn.Conv1d(24, 2, 3)(x)
    with raises(RuntimeError, "not implemented for 'Long'"):
        x.long() @ x.long().T
    with raises(RuntimeError, "Expected a 'cuda' device type for generator"):
        x.normal_(generator=torch.Generator())
    assert_close((x * torch.tensor(2.0))[torch.tensor([1, 0])].cpu(), 2 * a[[1, 0]])


def two_devices() -> None:
    x = a.to("cuda:1").requires_grad_()
    (x.T.to("cuda:0", torch.float64).contiguous().square().sum()).backward()
    assert x.grad.device.index == 1 and torch.cuda.current_device() == 0
    assert_close(x.grad.cpu(), 2 * a)


def streams_and_threads() -> None:
    results = {}

    def work(index: int) -> None:
        with torch.cuda.stream(torch.cuda.Stream()):
            x = a.pin_memory().cuda(non_blocking=True)
            for _ in range(20):
                x = x + index
            results[index] = x.cpu()

    threads = [threading.Thread(target=work, args=[index]) for index in range(3)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert_close(results, {index: a + 20 * index for index in range(3)})


def generators() -> None:
    def draw(**options: torch.Generator) -> torch.Tensor:
        return torch.randn(4000, device="cuda", **options)

    torch.manual_seed(5)
    cpu_state, first, state, second = torch.get_rng_state(), draw(), torch.cuda.get_rng_state(), draw()
    assert not first.equal(second) and abs(first.mean()) < 0.1 and abs(first.std() - 1) < 0.1
    assert torch.get_rng_state().equal(cpu_state)
    torch.cuda.set_rng_state(state)
    assert draw().equal(second) and draw(generator=torch.Generator("cuda").manual_seed(5)).equal(first)
    x = torch.ones(500, device="cuda", requires_grad=True)
    dropped = checkpoint(lambda x: F.dropout(x, 0.5) * x, x, use_reentrant=False)
    dropped.sum().backward()
    assert x.grad.equal(2 * dropped) and 200 < dropped.count_nonzero() < 300


def graphs() -> None:
    def trained(is_graphed: bool) -> list[torch.Tensor]:
        torch.manual_seed(2)
        model = nn.Sequential(nn.Linear(40, 16), nn.LayerNorm(16), nn.Dropout(0.2), nn.Linear(16, 1)).cuda()
        optimizer = torch.optim.Adam(model.parameters(), capturable=True)
        x = a.cuda()

        def step() -> None:
            optimizer.zero_grad()
            model(x).square().mean().backward()
            optimizer.step()

        step()
        if is_graphed:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                step()
            step = graph.replay
        for scale in (1, 2, 3):
            x.copy_(b * scale)
            step()
        return list(model.parameters())

    assert_close(trained(True), trained(False))


def autocast() -> None:
    model = nn.Sequential(nn.Conv1d(24, 8, 3), nn.BatchNorm1d(8), nn.Linear(38, 5), nn.LogSoftmax(-1)).cuda()
    x, scaler = torch.stack([a, b]).cuda(), torch.amp.GradScaler(init_scale=64)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    exact, before = model(x), model[2].weight.clone()
    with torch.autocast("cuda"):
        assert model[0](x).dtype == torch.float16
        output = model(x)
    assert_close(output, exact, atol=0.02, rtol=0)
    scaler.scale(output.mean()).backward()
    scaler.step(optimizer)
    scaler.update()
    assert not model[2].weight.equal(before)


def tf32() -> None:
    """Products round their factors when the program allows it, and convolutions unless it forbids it."""
    x, eye = torch.full((32, 32), 1 + 2**-10 + 2**-13, device="cuda"), torch.eye(32, device="cuda")
    assert (x @ eye == x).all()
    torch.backends.cuda.matmul.allow_tf32 = True
    assert (x @ eye == 1 + 2**-10).all() and (x[:1] @ eye == x[:1]).all()
    assert (x * torch.nan @ eye).isnan().all()
    torch.backends.cuda.matmul.allow_tf32 = False
    for flags in [dict(enabled=True, allow_tf32=False), dict(enabled=False)]:
        with torch.backends.cudnn.flags(**flags):
            assert (F.conv1d(x, eye[..., None]) == x).all()
        assert (F.conv1d(x, eye[..., None]) == 1 + 2**-10).all()


def attention() -> None:
    q, k, v = torch.randn(3, 2, 4, 19, 16)
    backends = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION]
    for backend in backends + [SDPBackend.CUDNN_ATTENTION] * torch.backends.cudnn.enabled:

        def attend(q: torch.Tensor, *rest: torch.Tensor, **options: object) -> torch.Tensor:
            with sdpa_kernel(backend if q.is_cuda else SDPBackend.MATH):
                return F.scaled_dot_product_attention(q, *rest, **options)

        agree(lambda *x: attend(*x, is_causal=True), q.half(), k.half(), v.half(), atol=5e-3, rtol=5e-3)
        # With the identity for values, the output is the dropped weights, and the values' gradient is their sum.
        identity = torch.eye(16, device="cuda").half().expand(2, 4, 16, 16).clone().requires_grad_()
        weights = attend(q.cuda().half(), k[:, :, :16].cuda().half(), identity, dropout_p=0.5)
        weights.sum().backward()
        assert 0.4 < (weights == 0).float().mean() < 0.6
        assert_close(identity.grad[..., 0], weights.sum(2), atol=1e-2, rtol=1e-2)
    agree(F.scaled_dot_product_attention, q, k, v, torch.randn(2, 1, 19, 19), atol=1e-4, rtol=1e-4)
    grouped = [x.bfloat16() for x in (q, k[:, :2], v[:, :2])]
    agree(lambda *x: F.scaled_dot_product_attention(*x, enable_gqa=True), *grouped, atol=0.05, rtol=0.05)


def layers() -> None:
    loose = {"atol": 1e-4, "rtol": 1e-4}
    sequence, image = torch.randn(5, 3, 8), torch.randn(2, 4, 6, 6)
    for layer in [nn.LSTM(8, 6, 2, bidirectional=True), nn.GRU(8, 6), nn.RNN(8, 6), nn.RMSNorm(8)]:
        agree(layer, sequence, **loose)
    for layer in [nn.Conv2d(4, 4, 3, groups=4), nn.ConvTranspose2d(4, 2, 3), nn.BatchNorm2d(4), nn.GroupNorm(2, 4)]:
        agree(layer, image, **loose)
    agree(lambda x, grid: F.grid_sample(x, grid, align_corners=True), image, torch.rand(2, 3, 3, 2), **loose)
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, 0, batch_first=True), 2).eval()
    padding = torch.arange(3) >= torch.tensor([[3], [1], [2], [3], [2]])
    with torch.inference_mode():
        expected = encoder(sequence, src_key_padding_mask=padding)
        assert_close(encoder.cuda()(sequence.cuda(), src_key_padding_mask=padding.cuda()).cpu(), expected, **loose)


def sparse() -> None:
    thin = a * (a > 1)
    for layout in (torch.sparse_coo, torch.sparse_csr):
        matrix = thin.cuda().to_sparse(layout=layout)
        assert_close((matrix @ b.T.cuda()).cpu(), thin @ b.T)
        assert_close((matrix + matrix).to_dense().cpu(), 2 * thin)
    table = nn.Embedding(10, 3, sparse=True).cuda()
    before = table.weight.clone()
    table(torch.tensor([1, 1, 4], device="cuda")).sum().backward()
    torch.optim.SGD(table.parameters(), lr=1).step()
    assert_close((before - table.weight)[:5, 0].cpu(), torch.tensor([0.0, 2, 0, 0, 1]))


def default_device() -> None:
    with torch.device("cuda"):
        assert F.layer_norm(torch.ones(2, 3).half(), [3]).is_cuda
        assert torch.func.vmap(torch.func.grad(torch.sin))(torch.zeros(2)).tolist() == [1, 1]


checks.run(
    operators,
    views_and_outputs,
    errors,
    two_devices,
    streams_and_threads,
    generators,
    graphs,
    autocast,
    tf32,
    attention,
    layers,
    sparse,
    default_device,
)
