# /// script
# dependencies = ["numpy==2.4.6", "setuptools==84.2.1", "torch==2.16.0", "triton==3.9.0"]
# ///
"""Triton's usual kinds of kernel, and `torch.compile`."""

import copy

import checks
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn
from torch.testing import assert_close
from triton.tools.tensor_descriptor import TensorDescriptor

torch.manual_seed(1)
triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))


def random(*shape: int, dtype: torch.dtype = torch.float16) -> torch.Tensor:
    return torch.randn(shape).to("cuda", dtype)


def assert_product(result: torch.Tensor, a: torch.Tensor, b: torch.Tensor) -> None:
    assert_close(result.float(), a.float() @ b.float(), atol=0.02, rtol=2e-3)


@triton.jit
def softmax_rows(x, y, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + columns
    row = tl.load(x + at, columns < width, -float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(y + at, powers / tl.sum(powers), columns < width)


def softmax() -> None:
    x = random(37, 300, dtype=torch.float32)
    y = torch.empty_like(x)
    softmax_rows[(37,)](x, y, 300, 512)
    assert_close(y, x.softmax(1))


@triton.jit
def normalize_rows(x, y, column_sums, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * width + columns, columns < width
    row = tl.load(x + at, inside, 0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row) / width, 0)
    normal = centred * tl.rsqrt(tl.sum(centred * centred) / width + 1e-5)
    tl.store(y + at, normal, inside)
    tl.atomic_add(column_sums + columns, normal, inside)


def layer_norm() -> None:
    x = random(16, 200)
    y, sums = torch.empty_like(x), torch.zeros(200, device="cuda")
    normalize_rows[(16,)](x, y, sums, 200, 256)
    assert_close(y, F.layer_norm(x, [200]))
    assert_close(sums, F.layer_norm(x.float(), [200]).sum(0), atol=1e-4, rtol=1e-4)


@triton.jit
def multiply_tile(a, b, c, row, column, m, n, k, TILE: tl.constexpr):
    rows, columns, steps = row * TILE + tl.arange(0, TILE), column * TILE + tl.arange(0, TILE), tl.arange(0, 32)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, 32):
        inner = start + steps
        left = tl.load(a + rows[:, None] * k + inner, (rows[:, None] < m) & (inner < k), 0)
        right = tl.load(b + inner[:, None] * n + columns, (inner[:, None] < k) & (columns < n), 0)
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * n + columns, total, (rows[:, None] < m) & (columns < n))


@triton.autotune([triton.Config({"TILE": 64}, num_stages=3), triton.Config({"TILE": 32}, num_warps=2)], ["m", "n"])
@triton.jit
def multiply(a, b, c, m, n, k, TILE: tl.constexpr):
    multiply_tile(a, b, c, tl.program_id(0), tl.program_id(1), m, n, k, TILE)


def tuned_product() -> None:
    a, b, c = random(100, 80), random(80, 144), random(100, 144)
    multiply[lambda meta: (triton.cdiv(100, meta["TILE"]), triton.cdiv(144, meta["TILE"]))](a, b, c, 100, 144, 80)
    assert_product(c, a, b)


@triton.jit
def multiply_group(addresses, sizes, TILE: tl.constexpr):
    size = tl.load(sizes + tl.program_id(0))
    a = tl.load(addresses + 3 * tl.program_id(0)).to(tl.pointer_type(tl.float16))
    b = tl.load(addresses + 3 * tl.program_id(0) + 1).to(tl.pointer_type(tl.float16))
    c = tl.load(addresses + 3 * tl.program_id(0) + 2).to(tl.pointer_type(tl.float16))
    tiles = tl.cdiv(size, TILE)
    for tile in range(tiles * tiles):
        multiply_tile(a, b, c, tile // tiles, tile % tiles, size, size, size, TILE)


def grouped_product() -> None:
    sizes = [48, 96]
    groups = [[random(size, size) for _ in range(3)] for size in sizes]
    addresses = torch.tensor([[matrix.data_ptr() for matrix in group] for group in groups], device="cuda")
    multiply_group[(2,)](addresses, torch.tensor(sizes, device="cuda", dtype=torch.int32), 64)
    for a, b, c in groups:
        assert_product(c, a, b)


@triton.jit
def multiply_persistently(a, b, c, size, TILE: tl.constexpr):
    c = tl.make_tensor_descriptor(c, [size, size], [size, 1], [TILE, TILE])
    tiles = size // TILE
    for tile in range(tl.program_id(0), tiles * tiles, tl.num_programs(0)):
        row, column = tile // tiles * TILE, tile % tiles * TILE
        total = tl.zeros((TILE, TILE), tl.float32)
        for inner in range(0, size, TILE):
            total = tl.dot(a.load([row, inner]), b.load([inner, column]), total)
        c.store([row, column], total.to(tl.float16))


def persistent_product_with_descriptors() -> None:
    a, b, c = random(3, 192, 192)
    multiply_persistently[(4,)](*(TensorDescriptor.from_tensor(x, [64, 64]) for x in (a, b)), c, 192, 64)
    assert_product(c, a, b)


def product_on_a_cluster() -> None:
    a, b, c = random(3, 128, 128)
    multiply.fn[(1, 1)](a, b, c, 128, 128, 128, 128, num_ctas=2)
    assert_product(c, a, b)


@triton.jit
def attend(q, k, v, out, length, scale, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    rows, features = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, WIDTH)
    head = tl.program_id(1) * length * WIDTH
    queries = tl.load(q + head + rows[:, None] * WIDTH + features)
    largest, total = tl.full([BLOCK], -float("inf"), tl.float32), tl.zeros([BLOCK], tl.float32)
    result = tl.zeros([BLOCK, WIDTH], tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * BLOCK, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        at = head + columns[:, None] * WIDTH + features
        scores = tl.where(rows[:, None] >= columns, tl.dot(queries, tl.load(k + at).T) * scale, -float("inf"))
        now = tl.maximum(largest, tl.max(scores, 1))
        weights, fading = tl.exp(scores - now[:, None]), tl.exp(largest - now)
        result = tl.dot(weights.to(tl.float16), tl.load(v + at), result * fading[:, None])
        largest, total = now, total * fading + tl.sum(weights, 1)
    tl.store(out + head + rows[:, None] * WIDTH + features, result / total[:, None])


def fused_attention() -> None:
    q, k, v, out = random(4, 1, 2, 128, 32)
    attend[(2, 2)](q, k, v, out, 128, 32**-0.5, 32, 64)
    assert_close(out, F.scaled_dot_product_attention(q, k, v, is_causal=True), atol=2e-3, rtol=2e-3)


def compiled_training() -> None:
    class Network(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.GELU())

        def forward(self, x: torch.Tensor) -> torch.Tensor:
            x = self.stem(x)
            torch._dynamo.graph_break()
            return F.scaled_dot_product_attention(x, x, x).square().mean()

    model, x = Network(), torch.randn(2, 3, 8, 8)
    moved = copy.deepcopy(model).cuda()
    losses = torch.compile(moved)(x.cuda()), model(x)
    gradients = [torch.autograd.grad(loss, list(m.parameters())) for loss, m in zip(losses, (moved, model))]
    assert_close([losses[0], gradients[0]], [losses[1], gradients[1]], check_device=False, atol=2e-3, rtol=2e-3)


def compiled_graphs() -> None:
    weights = random(32, 32, dtype=torch.float32)
    compiled = torch.compile(lambda x: (x @ weights).relu() + 1, mode="reduce-overhead")
    for x in random(4, 8, 32, dtype=torch.float32):
        assert_close(compiled(x), (x @ weights).relu() + 1)


if __name__ == "__main__":
    checks.run(
        softmax,
        layer_norm,
        tuned_product,
        grouped_product,
        persistent_product_with_descriptors,
        product_on_a_cluster,
        fused_attention,
        compiled_training,
        compiled_graphs,
    )
