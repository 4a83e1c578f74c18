# /// script
# dependencies = [
#     "numpy==2.2.6", "nvidia-cuda-crt==13.0.88", "nvidia-cuda-nvrtc==13.0.88", "nvidia-cuda-runtime==13.0.96",
#     "tinygrad==0.14.0",
# ]
# [tool.cardless]
# conda = ["python=3.11", "pip", "clang=19"]
# [tool.cardless.environment]
# CACHELEVEL = "0"
# CUDA_PATH = "{prefix}/lib/python3.11/site-packages/nvidia/cu13"
# LD_LIBRARY_PATH = "{prefix}/lib/python3.11/site-packages/nvidia/cu13/lib"
# ///
"""tinygrad, through NVRTC and through its own PTX writer, against its CPU back end (which needs clang) and NumPy."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from tinygrad import Context, Device, Tensor, TinyJit, Variable, dtypes, nn

RANDOM = np.random.default_rng(1)
A, B = RANDOM.standard_normal((2, 48, 64), dtype=np.float32)
WHOLE = RANDOM.integers(-1000, 1000, 300, dtype=np.int32)


def train() -> list[np.ndarray]:
    """The losses and the final weights of a convolutional network. From the third step on, TinyJit launches a graph."""
    random = np.random.default_rng(2)
    labels = random.integers(0, 4, 32, dtype=np.int32)
    images = random.standard_normal((32, 1, 8, 8), dtype=np.float32)
    images[np.arange(32), 0, 2 * labels] += 2
    convolution, linear = nn.Conv2d(1, 4, 3), nn.Linear(36, 4)
    weights = nn.state.get_parameters([convolution, linear])
    for weight in weights:
        weight.replace(Tensor(random.standard_normal(weight.shape, dtype=np.float32) / 8).realize())
    optimizer = nn.optim.Adam(weights, lr=0.03)

    @TinyJit
    def step(x: Tensor, y: Tensor) -> Tensor:
        optimizer.zero_grad()
        loss = linear(convolution(x).relu().max_pool2d().flatten(1)).sparse_categorical_crossentropy(y).backward()
        return loss.realize(*optimizer.schedule_step())

    with Context(TRAINING=1):
        losses = np.array([step(Tensor(images), Tensor(labels)).item() for _ in range(20)])
    assert losses[-1] < losses[0] / 4, losses
    return [losses, *(weight.numpy() for weight in weights)]


def random_numbers() -> list[np.ndarray]:
    Tensor.manual_seed(3)
    return [Tensor.rand(500).numpy()]


def functions() -> None:
    x, y = Tensor(A), Tensor(B)
    assert_allclose((x.sin() * y.exp() + x.abs().sqrt()).numpy(), np.sin(A) * np.exp(B) + np.sqrt(abs(A)), atol=1e-4)
    assert_allclose(x.softmax().numpy(), np.exp(A) / np.exp(A).sum(1, keepdims=True), atol=1e-6)
    assert_allclose(x.double().var().item(), A.astype(np.float64).var(ddof=1), rtol=1e-12)
    assert_array_equal(x.argmax(0).numpy(), A.argmax(0))


def integers() -> None:
    w = Tensor(WHOLE)
    assert_array_equal(w.cumsum().numpy(), WHOLE.cumsum())
    assert_array_equal(w[w % 300].numpy(), WHOLE[WHOLE % 300])
    assert_array_equal((w.cast(dtypes.int8) * 3 + 1).numpy(), WHOLE.astype(np.int8) * 3 + 1)
    assert_array_equal(((w.cast(dtypes.int64) << 33) // 7).numpy(), (WHOLE.astype(np.int64) << 33) // 7)


def tensor_cores() -> None:
    a, b = A.astype(np.float16), B.T.astype(np.float16)
    product = Tensor(a).matmul(Tensor(b), dtype=dtypes.float32)
    assert_allclose(product.numpy(), a.astype(np.float32) @ b.astype(np.float32), atol=1e-4)


def graph_with_changing_sizes() -> None:
    total = TinyJit(lambda x: ((x * 2).sum(0).contiguous() + 1).realize())
    x = Tensor(A).realize()
    for rows in range(1, 7):
        assert_allclose(total(x[: Variable("rows", 1, 48).bind(rows)]).numpy(), 2 * A[:rows].sum(0) + 1, atol=1e-5)


def two_devices() -> None:
    x, y = Tensor(A).shard(("CUDA:0", "CUDA:1"), axis=1), Tensor(B).shard(("CUDA:0", "CUDA:1"), axis=1)
    assert_allclose((x @ y.T).numpy(), A @ B.T, atol=1e-4)


def results(target: str) -> list[np.ndarray]:
    assert Device.DEFAULT == target.partition(":")[0]
    if target != "CPU":
        assert type(Device["CUDA"].renderer).__name__ == ("PTXRenderer" if "PTX" in target else "CUDARenderer")
        for check in [functions, integers, tensor_cores, graph_with_changing_sizes, two_devices]:
            check()
            print(target, check.__name__, "matches NumPy", flush=True)
    return train() + random_numbers()


def on(target: str) -> list[np.ndarray]:
    """tinygrad reads `DEV` once, so each target gets a process."""
    os.environ["DEV"] = target
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(results, target).result()


if __name__ == "__main__":
    expected = on("CPU")
    for target in ["CUDA", "CUDA:PTX"]:
        for here, there in zip(on(target), expected, strict=True):
            assert_allclose(here, there, rtol=1e-3, atol=1e-4)
        print(target, "trains as the CPU does", flush=True)
