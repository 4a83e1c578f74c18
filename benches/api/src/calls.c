// Each benchmark as a C programmer would write it. Every function makes its call `count` times.

#define CUDA_ENABLE_DEPRECATED
#include <cuda.h>
#include <dlfcn.h>

#define FUNCTIONS(X) X(cuLaunchKernel) X(cuTexRefSetAddress_v2) X(cuMemcpy3DAsync_v2) X(cuGraphLaunch)
#define DECLARE(name) static __typeof__(name) *call_##name;
#define FIND(name) call_##name = dlsym(driver, #name);
#define TRY(call) do { CUresult status = call_##call; if (status) return status; } while (0)

FUNCTIONS(DECLARE)

// The functions are found at run time so that the benchmark builds on a machine without a driver.
void c_open(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    FUNCTIONS(FIND)
}

CUresult c_launch(size_t count, CUstream stream, CUfunction scale, CUdeviceptr input, CUdeviceptr output) {
    for (size_t i = 0; i < count; i++) {
        float factor = 2;
        unsigned n = 32;
        void *arguments[] = {&input, &output, &factor, &n};
        TRY(cuLaunchKernel(scale, 1, 1, 1, 32, 1, 1, 0, stream, arguments, NULL));
    }
    return CUDA_SUCCESS;
}

CUresult c_rebind(size_t count, CUstream stream, CUfunction fetch, CUtexref image, const CUdeviceptr inputs[2],
                  CUdeviceptr output) {
    for (size_t i = 0; i < count; i++) {
        size_t bytes;
        TRY(cuTexRefSetAddress_v2(&bytes, image, inputs[i % 2], 32 * sizeof(float)));
        unsigned offset = bytes / sizeof(float);
        void *arguments[] = {&output, &offset};
        TRY(cuLaunchKernel(fetch, 1, 1, 1, 32, 1, 1, 0, stream, arguments, NULL));
    }
    return CUDA_SUCCESS;
}

CUresult c_copy(size_t count, CUstream stream, CUdeviceptr from, CUdeviceptr to, size_t pitch, const size_t size[3]) {
    for (size_t i = 0; i < count; i++) {
        CUDA_MEMCPY3D copy = {
            .srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = from, .srcPitch = pitch, .srcHeight = size[1],
            .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = to, .dstPitch = pitch, .dstHeight = size[1],
            .WidthInBytes = size[0] * sizeof(float), .Height = size[1], .Depth = size[2],
        };
        TRY(cuMemcpy3DAsync_v2(&copy, stream));
    }
    return CUDA_SUCCESS;
}

CUresult c_replay(size_t count, CUstream stream, CUgraphExec graph) {
    for (size_t i = 0; i < count; i++) TRY(cuGraphLaunch(graph, stream));
    return CUDA_SUCCESS;
}
