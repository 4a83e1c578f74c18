# /// script
# dependencies = ["numpy==2.4.6", "setuptools==80.9.0", "torch==2.11.0", "triton==3.6.0"]
# [tool.cardless]
# recording = "triton.txt"
# ///
"""The bits of Triton's results, with the oldest PyTorch and Triton that cardless supports."""

import numpy as np
import torch
import triton
import triton.language as tl
import triton_client as kernels
from digests import show
from triton.language.extra import libdevice
from triton.tools.tensor_descriptor import TensorDescriptor

rng = np.random.RandomState(1)


def random(*shape: int, dtype: torch.dtype = torch.float16) -> torch.Tensor:
    """From NumPy, whose numbers for a seed are the same on every processor."""
    return torch.from_numpy(rng.randint(-(2**15), 2**15, shape) / 2**14).float().to(dtype).cuda()


@triton.jit
def apply_functions(x, y, COUNT: tl.constexpr):
    at = tl.arange(0, COUNT)
    value = tl.load(x + at)
    tl.store(y + at, tl.sigmoid(value) * value + tl.log(tl.abs(value) + 1) / tl.sqrt(value * value + 2))
    tl.store(y + COUNT + at, tl.erf(value) + libdevice.tanh(value) * tl.sin(value))
    tl.store(y + 2 * COUNT + at, tl.randn(5, at) + tl.rand(6, at))
    tl.store(y + 3 * COUNT + at, tl.cumsum(value * 0.3, 0))
    tl.store(y + 4 * COUNT + at, tl.sort(value))


@triton.jit
def multiply_once(a, b, c, SIZE: tl.constexpr):
    at = tl.arange(0, SIZE)[:, None] * SIZE + tl.arange(0, SIZE)
    tl.store(c + at, tl.dot(tl.load(a + at), tl.load(b + at).T))


def rows() -> None:
    x, y = random(2, 37, 300, dtype=torch.float32)
    kernels.softmax_rows[(37,)](x, y, 300, 512)
    show("softmax", y)
    kernels.normalize_rows[(37,)](x, y, random(300, dtype=torch.float32), 300, 512)
    show("layer norm", y)
    x, y = random(256, dtype=torch.float32), random(5, 256, dtype=torch.float32)
    apply_functions[(1,)](x, y, 256)
    for name, result in zip(["activation", "library", "random numbers", "scan", "sort"], y):
        show(name, result)


def products() -> None:
    for dtype in (torch.float16, torch.bfloat16, torch.float32, torch.float8_e4m3fn):
        for size in (32, 64):
            c = random(size, size, dtype=torch.float32)
            multiply_once[(1,)](random(size, size, dtype=dtype), random(size, size, dtype=dtype), c, size)
            show(f"product of {size} in {dtype}", c)
    a, b, c = random(100, 80), random(80, 144), random(100, 144)
    kernels.multiply.fn[(2, 3)](a, b, c, 100, 144, 80, 64, num_stages=3)
    show("pipelined product", c)
    a, b, c = random(3, 128, 128)
    kernels.multiply.fn[(1, 1)](a, b, c, 128, 128, 128, 128, num_ctas=2)
    show("product on a cluster", c)
    a, b, c = random(3, 192, 192)
    kernels.multiply_persistently[(4,)](*(TensorDescriptor.from_tensor(x, [64, 64]) for x in (a, b)), c, 192, 64)
    show("persistent product", c)
    groups = [[random(size, size) for _ in range(3)] for size in (48, 96)]
    addresses = torch.tensor([[matrix.data_ptr() for matrix in group] for group in groups], device="cuda")
    kernels.multiply_group[(2,)](addresses, torch.tensor([48, 96], device="cuda", dtype=torch.int32), 64)
    show("grouped product", torch.cat([group[2].flatten() for group in groups]))


def attention() -> None:
    q, k, v, out = random(4, 1, 2, 128, 32)
    kernels.attend[(2, 2)](q, k, v, out, 128, 32**-0.5, 32, 64)
    show("attention", out)


rows()
products()
attention()
