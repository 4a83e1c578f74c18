# /// script
# dependencies = ["nvidia-cuda-nvrtc-cu11==11.8.89"]
# [tool.cardless]
# conda = ["python=3.11", "pycuda=2025.1.1", "numpy=2.3", "cuda-nvcc-impl=12.9"]
# options = ["--driver-version", "11.8"]
# ///
"""PyCUDA: kernels that it has nvcc compile, arrays, and a texture reference."""

import ctypes
from pathlib import Path

import checks
import numpy as np
import nvidia.cuda_nvrtc
import pycuda.autoinit  # noqa: F401
from numpy.testing import assert_allclose, assert_array_equal
from pycuda import driver, gpuarray
from pycuda.compiler import SourceModule

a, b = np.random.default_rng(1).integers(0, 100, (2, 48, 64)).astype(np.float32)


def source_module() -> None:
    source = "__global__ void multiply(float *to, const float *a, const float *b) { int i = blockIdx.x * 64 + threadIdx.x; to[i] = a[i] * b[i]; }"
    out = np.empty_like(a)
    SourceModule(source).get_function("multiply")(
        driver.Out(out), driver.In(a), driver.In(b), block=(64, 1, 1), grid=(48, 1)
    )
    assert_array_equal(out, a * b)


def arrays() -> None:
    x, y = gpuarray.to_gpu(a), gpuarray.to_gpu(b)
    assert_array_equal((x + y).get(), a + b)
    assert_allclose(gpuarray.dot(x, y).get(), np.vdot(a, b), rtol=1e-6)


def compile_with_cuda_11(source: bytes) -> bytes:
    """PTX for source that says `texture<>`, which later compilers no longer take."""
    folder = Path(nvidia.cuda_nvrtc.__path__[0]) / "lib"
    ctypes.CDLL(str(folder / "libnvrtc-builtins.so.11.8"))
    nvrtc, program, size = ctypes.CDLL(str(folder / "libnvrtc.so.11.2")), ctypes.c_void_p(), ctypes.c_size_t()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"texture.cu", 0, None, None) == 0
    assert nvrtc.nvrtcCompileProgram(program, 0, None) == 0
    nvrtc.nvrtcGetPTXSize(program, ctypes.byref(size))
    nvrtc.nvrtcGetPTX(program, ptx := ctypes.create_string_buffer(size.value))
    return ptx.value


def texture_reference() -> None:
    source = b"""texture<float, 2> image;
    extern "C" __global__ void halfway(float *to) {
        to[blockIdx.x * blockDim.x + threadIdx.x] = tex2D(image, threadIdx.x + 1.0f, blockIdx.x + 0.5f);
    }"""
    module = driver.module_from_buffer(compile_with_cuda_11(source))
    image = module.get_texref("image")
    driver.matrix_to_texref(a, image, order="C")
    image.set_filter_mode(driver.filter_mode.LINEAR)
    out = np.empty_like(a)
    module.get_function("halfway")(driver.Out(out), block=(64, 1, 1), grid=(48, 1), texrefs=[image])
    assert_array_equal(out, (a + np.column_stack([a[:, 1:], a[:, -1]])) / 2)


checks.run(source_module, arrays, texture_reference)
