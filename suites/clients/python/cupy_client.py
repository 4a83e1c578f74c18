# /// script
# dependencies = [
#     "cupy-cuda13x==14.2.0",
#     "numpy==2.2.6",
#     "nvidia-cuda-nvrtc==13.0.88",
#     "nvidia-cuda-runtime==13.0.96",
# ]
# [tool.cardless]
# environment = { CUPY_CACHE_DIR = "{prefix}/kernel-cache" }
# ///
"""CuPy, whose extension modules each carry a static runtime and are loaded late."""

import checks
import cupy as cp
import numpy as np
from cupy.cuda import runtime, texture
from numpy.testing import assert_allclose, assert_array_equal

random = np.random.default_rng(1)
a, b = random.standard_normal((2, 96, 160), dtype=np.float32)
whole = random.integers(0, 1000, 5000)
x, y, w = cp.asarray(a), cp.asarray(b), cp.asarray(whole)


def elementwise() -> None:
    assert_allclose((cp.sin(x) * y + cp.exp(-x * x)).get(), np.sin(a) * b + np.exp(-a * a), atol=1e-5)
    assert_array_equal((x.T[::2] > y.T[1::2]).get(), a.T[::2] > b.T[1::2])
    assert_array_equal(x.astype(cp.float16).get(), a.astype(np.float16))
    distance = cp.ElementwiseKernel("T p, T q", "T d", "d = abs(p - q)", "distance")
    assert_array_equal(distance(x, y[0]).get(), abs(a - b[0]))


def reductions() -> None:
    assert w.sum().item() == whole.sum()
    assert_allclose(x.mean(axis=0).get(), a.mean(axis=0), atol=1e-5)
    assert_array_equal(x.argmax(axis=1).get(), a.argmax(axis=1))
    norm = cp.ReductionKernel("T v", "T n", "v * v", "a + b", "n = sqrt(a)", "0", "row_norm")
    assert_allclose(norm(x, axis=1).get(), np.linalg.norm(a, axis=1), rtol=1e-5)


def scans_and_sorting() -> None:
    assert_array_equal(w.cumsum().get(), whole.cumsum())
    assert_array_equal(w[w % 3 == 0].get(), whole[whole % 3 == 0])
    assert_array_equal(cp.sort(w).get(), np.sort(whole))


def raw_kernel_with_a_texture() -> None:
    source = """extern "C" __global__ void transpose(cudaTextureObject_t from, float *to) {
        to[blockIdx.x * blockDim.x + threadIdx.x] = tex2D<float>(from, blockIdx.x, threadIdx.x);
    }"""
    array = texture.CUDAarray(texture.ChannelFormatDescriptor(32, 0, 0, 0, runtime.cudaChannelFormatKindFloat), 160, 96)
    array.copy_from(x)
    resource = texture.ResourceDescriptor(runtime.cudaResourceTypeArray, cuArr=array)
    sampler = texture.TextureDescriptor(
        (runtime.cudaAddressModeClamp,) * 2, runtime.cudaFilterModePoint, runtime.cudaReadModeElementType
    )
    out = cp.empty((160, 96), cp.float32)
    cp.RawKernel(source, "transpose")((160,), (96,), (texture.TextureObject(resource, sampler), out))
    assert_array_equal(out.get(), a.T)


def graph_and_second_device() -> None:
    total = cp.zeros_like(w)
    total += w
    cp.cuda.Device().synchronize()
    with cp.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        total += w
        graph = stream.end_capture()
        graph.launch()
        graph.launch()
        stream.synchronize()
    with cp.cuda.Device(runtime.getDeviceCount() - 1):
        assert_array_equal((cp.asarray(total) + 1).get(), 3 * whole + 1)


checks.run(elementwise, reductions, scans_and_sorting, raw_kernel_with_a_texture, graph_and_second_device)
