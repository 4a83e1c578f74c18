# /// script
# dependencies = ["cuda-bindings==13.5.1", "cuda-core[cu13]==1.3.1", "numpy==2.2.6"]
# ///
"""cuda-core, on cuda-bindings: programs, the linker, each kind of memory, graphs and textures."""

import ctypes
from typing import Any

import checks
import numpy as np
from cuda import core
from cuda.bindings import runtime
from cuda.core import LaunchConfig, Program, ProgramOptions, launch, texture
from numpy.testing import assert_allclose, assert_array_equal

SOURCE = """
template <typename T> __global__ void axpy(T a, const T *x, T *y, size_t n) {
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) y[i] += a * x[i];
}
extern "C" __device__ void cudaGraphSetConditional(unsigned long long, unsigned);
extern "C" __global__ void count_down(unsigned long long condition, int *left) {
    cudaGraphSetConditional(condition, --*left > 0);
}
extern "C" __global__ void midpoints(unsigned long long texture, float *out) {
    out[blockIdx.x * blockDim.x + threadIdx.x] = tex2D<float>(texture, threadIdx.x + 1.f, blockIdx.x + .5f);
}
"""
A = np.random.default_rng(1).random(4096, np.float32)
GRID = LaunchConfig(grid=4, block=256)

device = core.Device()
device.set_current()
stream = device.create_stream()
pinned = core.LegacyPinnedMemoryResource()


def kernel(name: str, kind: str = "cubin") -> core.Kernel:
    program = Program(SOURCE, "c++", ProgramOptions(std="c++17", arch=f"sm_{device.arch}"))
    return program.compile(kind, name_expressions=["axpy<float>"]).get_kernel(name)


def view(buffer: core.Buffer) -> np.ndarray:
    return np.from_dlpack(buffer).view(np.float32)


def upload(values: np.ndarray, resource: core.MemoryResource = device.memory_resource) -> core.Buffer:
    staging, buffer = pinned.allocate(values.nbytes), resource.allocate(values.nbytes, stream=stream)
    view(staging)[:] = values.view(np.float32)
    buffer.copy_from(staging, stream=stream)
    stream.sync()
    return buffer


def download(buffer: core.Buffer) -> np.ndarray:
    staging = buffer.copy_to(pinned.allocate(buffer.size), stream=stream)
    stream.sync()
    return view(staging).copy()


def templates_and_events() -> None:
    for kind in ["ptx", "cubin"]:
        axpy, x, y = kernel("axpy<float>", kind), upload(A), upload(A)
        assert [argument.size for argument in axpy.arguments_info] == [4, 8, 8, 8]
        block = axpy.occupancy.max_potential_block_size(0, 0).max_block_size
        start = stream.record(options=core.EventOptions(timing_enabled=True))
        launch(stream, LaunchConfig(grid=2, block=block), axpy, np.float32(2), x, y, np.uint64(A.size))
        end = stream.record(options=core.EventOptions(timing_enabled=True))
        assert_allclose(download(y), 3 * A, 1e-6)
        assert end - start > 0


def kinds_of_memory() -> None:
    axpy, values = kernel("axpy<float>"), np.tile(A, 128)
    for resource in [
        core.DeviceMemoryResource(device, core.DeviceMemoryResourceOptions(max_size=64 << 20)),
        core.VirtualMemoryResource(device),
        core.PinnedMemoryResource(),
        core.ManagedMemoryResource(),
    ]:
        x, y = upload(values, resource), upload(values, resource)
        launch(stream, GRID, axpy, np.float32(1), x, y, np.uint64(values.size))
        assert_array_equal(download(y), 2 * values)


def linking() -> None:
    sources = [
        "__device__ float cube(float x) { return x * x * x; }",
        '__device__ float cube(float); extern "C" __global__ void apply(float *x) { x[threadIdx.x] = cube(x[threadIdx.x]); }',
    ]
    options = ProgramOptions(arch=f"sm_{device.arch}", relocatable_device_code=True)
    parts = [Program(source, "c++", options).compile(kind) for source, kind in zip(sources, ["ptx", "cubin"])]
    linked = core.Linker(*parts, options=core.LinkerOptions(arch=options.arch)).link("cubin")
    x = upload(A[:512])
    launch(stream, LaunchConfig(grid=1, block=512), linked.get_kernel("apply"), x)
    assert_allclose(download(x), A[:512] ** 3, 1e-6)


def graph_with_a_loop() -> None:
    axpy, count_down, x, y = kernel("axpy<float>"), kernel("count_down"), upload(A), upload(0 * A)
    left, calls = upload(np.int32([5])), []
    builder = device.create_graph_builder().begin_building()
    condition = builder.create_condition(default_value=1)
    body = builder.while_loop(condition).begin_building()
    launch(body, GRID, axpy, np.float32(1), x, y, np.uint64(A.size))
    launch(body, LaunchConfig(grid=1, block=1), count_down, condition, left)
    body.end_building()
    builder.callback(lambda: calls.append(1))
    graph = builder.end_building().complete()
    graph.launch(stream)
    assert_allclose(download(y), 5 * A, 1e-6)
    assert calls == [1]


def filtered_texture() -> None:
    array = device.create_opaque_array(texture.OpaqueArrayOptions(shape=(64, 64), format="float32", num_channels=1))
    array.copy_from(upload(A), stream=stream)
    sampler = device.create_texture_object(
        resource=texture.ResourceDescriptor.from_opaque_array(array),
        options=texture.TextureObjectOptions(filter_mode="linear"),
    )
    out, image = upload(A[: 64 * 63]), A.reshape(64, 64)
    launch(stream, LaunchConfig(grid=64, block=63), kernel("midpoints"), ctypes.c_uint64(int(sampler.handle)), out)
    assert_allclose(download(out).reshape(64, 63), (image[:, :-1] + image[:, 1:]) / 2, 1e-6)


def succeed(status: runtime.cudaError_t, result: Any = None) -> Any:
    assert status == runtime.cudaError_t.cudaSuccess, status
    return result


def runtime_api() -> None:
    assert succeed(*runtime.cudaGetDeviceProperties(0)).name.decode() == device.name
    y, out = succeed(*runtime.cudaMalloc(A.nbytes)), np.empty_like(A)
    succeed(*runtime.cudaMemcpy(y, A, A.nbytes, runtime.cudaMemcpyKind.cudaMemcpyHostToDevice))
    launch(device.default_stream, GRID, kernel("axpy<float>"), np.float32(1), y, y, np.uint64(A.size))
    succeed(*runtime.cudaMemcpy(out, y, A.nbytes, runtime.cudaMemcpyKind.cudaMemcpyDeviceToHost))
    succeed(*runtime.cudaFree(y))
    assert_array_equal(out, 2 * A)


checks.run(templates_and_events, kinds_of_memory, linking, graph_with_a_loop, filtered_texture, runtime_api)
