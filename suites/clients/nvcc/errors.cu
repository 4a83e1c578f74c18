// The statuses that the runtime gives for mistakes and edge cases.
#include "common.h"

#include <thread>

// Prints a call's status, and the last error where that differs.
#define TRY(...) report(#__VA_ARGS__, (__VA_ARGS__))
#define TRY_LAUNCH(...) __VA_ARGS__, report(#__VA_ARGS__, cudaPeekAtLastError())

void report(const char *call, cudaError_t status) {
    cudaError_t last = cudaGetLastError();
    printf("%s: %s", call, cudaGetErrorName(status));
    if (last != status) printf(", last %s", cudaGetErrorName(last));
    printf("\n");
    fflush(stdout);
}

constexpr auto H2H = cudaMemcpyHostToHost, H2D = cudaMemcpyHostToDevice, D2H = cudaMemcpyDeviceToHost,
               D2D = cudaMemcpyDeviceToDevice;

__device__ int variable[4];
__global__ void nothing() {}
__global__ void __launch_bounds__(64) narrow() {}
__global__ void store(int *address) { *address = 1; }
__global__ void wait_for(volatile int *flag) {
    for (int turn = 0; turn < 100000000 && !*flag; turn++) {}
}

char host[8192], other[8192], *device, *device2;
void *pointer;
int number;
unsigned flags;
size_t size;

void devices() {
    TRY(cudaGetDevice(&number));
    TRY(cudaGetDeviceFlags(&flags));
    printf("device %d, flags %u\n", number, flags);
    TRY(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync | cudaDeviceMapHost));
    TRY(cudaSetDeviceFlags(3));
    TRY(cudaSetDeviceFlags(1 << 20));
    TRY(cudaFree(nullptr));
    TRY(cudaGetDeviceFlags(&flags));
    printf("flags %u\n", flags);
    TRY(cudaGetDeviceCount(nullptr));
    TRY(cudaGetDevice(nullptr));
    TRY(cudaSetDevice(-1));
    TRY(cudaSetDevice(99));
#if CUDART_VERSION >= 12000
    TRY(cudaInitDevice(99, 0, 0));
#endif
    TRY(cudaDeviceGetAttribute(&number, cudaDevAttrWarpSize, 99));
    TRY(cudaDeviceGetAttribute(&number, cudaDeviceAttr(9999), 0));
    TRY(cudaDeviceCanAccessPeer(&number, 0, 0));
    TRY(cudaDeviceCanAccessPeer(&number, 0, 99));
    TRY(cudaDeviceEnablePeerAccess(0, 0));
    TRY(cudaDeviceEnablePeerAccess(99, 0));
    TRY(cudaDeviceDisablePeerAccess(0));
    TRY(cudaDeviceGetLimit(&size, cudaLimit(99)));
    cudaDeviceProp p;
    TRY(cudaGetDeviceProperties(nullptr, 0));
    TRY(cudaGetDeviceProperties(&p, 99));
    TRY(cudaGetDeviceProperties(&p, 0));
    CHECK(cudaDeviceGetAttribute(&number, cudaDevAttrMemoryPoolsSupported, 0));
    printf("capability %d.%d, warp %d, block %d, grid %d, shared %zu %zu, texture %d %zu, surface %d, managed %d, pools %d\n",
           p.major, p.minor, p.warpSize, p.maxThreadsDim[2], p.maxGridSize[1], p.sharedMemPerBlock, p.sharedMemPerBlockOptin,
           p.maxTexture3D[2], p.texturePitchAlignment, p.maxSurface2D[1], p.managedMemory, number);
}

void last_error() {
    cudaSetDevice(-1);
    cudaFree(nullptr);
    std::thread([] { printf("in another thread: %s\n", cudaGetErrorName(cudaPeekAtLastError())); }).join();
    printf("kept after a success: %s\n", cudaGetErrorString(cudaPeekAtLastError()));
    cudaMalloc(&pointer, size_t(1) << 60);
    printf("replaced by the next: %s\n", cudaGetErrorString(cudaGetLastError()));
    printf("then: %s\n", cudaGetErrorString(cudaGetLastError()));
    printf("unknown: %s, %s\n", cudaGetErrorName(cudaError_t(777)), cudaGetErrorString(cudaError_t(777)));
}

void allocations() {
    pointer = host;
    TRY(cudaMalloc(&pointer, 0));
    printf("null: %d\n", !pointer);
    pointer = host;
    TRY(cudaMalloc(&pointer, size_t(1) << 60));
    printf("null: %d\n", !pointer);
    TRY(cudaMalloc((void **)nullptr, 16));
    TRY(cudaMallocHost(&pointer, 0));
    TRY(cudaMallocManaged(&pointer, 0));
    TRY(cudaMallocManaged(&pointer, 16, 0));
    TRY(cudaMallocAsync(&pointer, 0, 0));
    TRY(cudaMallocPitch(&pointer, &size, 0, 4));
    TRY(cudaMallocPitch(&pointer, &size, 100, 4));
    printf("pitch %zu\n", size);
    TRY(cudaFreeHost(pointer));
    TRY(cudaFree((char *)pointer + 16));
    TRY(cudaFree(pointer));
    TRY(cudaFree(pointer));
    TRY(cudaFree(host));
    TRY(cudaFreeHost(host));
    TRY(cudaFreeHost(nullptr));
    TRY(cudaFreeAsync(nullptr, 0));
    TRY(cudaFreeArray(nullptr));
    TRY(cudaMemGetInfo(nullptr, &size));
    TRY(cudaHostGetDevicePointer(&pointer, host, 0));
    TRY(cudaHostGetFlags(&flags, host));
    TRY(cudaHostUnregister(host));
    TRY(cudaHostRegister(other, sizeof other, 0));
    TRY(cudaHostRegister(other, sizeof other, 0));
    TRY(cudaHostUnregister(other));
}

void copies() {
    TRY(cudaMemcpy(device, host, 16, cudaMemcpyKind(9)));
    TRY(cudaMemcpy(device, host, 0, cudaMemcpyKind(9)));
    TRY(cudaMemcpy(nullptr, nullptr, 0, H2D));
    TRY(cudaMemcpy(nullptr, host, 16, H2D));
    TRY(cudaMemcpy(device, nullptr, 16, H2D));
    TRY(cudaMemcpy(device + 4090, host, 16, H2D));
    TRY(cudaMemcpy(other, host, 16, H2H));
    TRY(cudaMemcpy(other, host, 16, H2D));
    TRY(cudaMemcpy(other, host, 16, D2H));
    TRY(cudaMemcpy(other, host, 16, D2D));
    TRY(cudaMemcpy(device, host, 16, H2H));
    TRY(cudaMemcpy(device, host, 16, D2H));
    TRY(cudaMemcpy(device, host, 16, D2D));
    TRY(cudaMemcpy(host, device, 16, H2H));
    TRY(cudaMemcpy(host, device, 16, H2D));
    TRY(cudaMemcpy(host, device, 16, D2D));
    TRY(cudaMemcpy(device2, device, 16, H2H));
    TRY(cudaMemcpy(device2, device, 16, H2D));
    TRY(cudaMemcpy(device2, device, 16, D2H));
    TRY(cudaMemcpyAsync(device2, device, 16, H2D));
    TRY(cudaMemcpyPeer(device2, 0, device, 99, 16));
    TRY(cudaMemcpy2D(device, 8, host, 16, 16, 2, H2D));
    TRY(cudaMemcpy2D(device, 8, host, 16, 16, 1, H2D));
    TRY(cudaMemcpy2D(device, 0, host, 0, 16, 1, H2D));
    TRY(cudaMemcpy2D(device, 8, host, 16, 16, 0, H2D));
    TRY(cudaMemcpy2D(device2 + 1, 17, device + 3, 19, 16, 4, D2D));
    TRY(cudaMemcpy2D(device2, 16, device, 16, 16, 4, H2D));
    TRY(cudaMemcpy2D(device, 1024, host, 16, 16, 5, H2D));
    TRY(cudaMemset(host, 0, 16));
    TRY(cudaMemset(nullptr, 0, 0));
    TRY(cudaMemset(device, 0, 4097));
    TRY(cudaMemset2D(device, 8, 0, 16, 2));
    TRY(cudaMemset3D({device, 16, 16, 2}, 0, {16, 3, 2}));
    TRY(cudaMemset3D({device, 16, 16, 2}, 0, {16, 3, 1}));
    TRY(cudaMemcpyToSymbol(number, host, 4));
    TRY(cudaMemcpyToSymbol(number, host, 0));
    TRY(cudaMemcpyToSymbol((const void *)"variable", host, 4));
    TRY(cudaMemcpyToSymbol(variable, host, 20));
    TRY(cudaMemcpyToSymbol(variable, host, 8, 12));
    TRY(cudaMemcpyToSymbol(variable, host, 4, 0, D2H));
    TRY(cudaMemcpyToSymbol(variable, device, 4, 0, D2D));
    TRY(cudaMemcpyFromSymbol(host, variable, 4, 0, H2D));
    TRY(cudaGetSymbolAddress(&pointer, (const void *)nullptr));
    TRY(cudaGetSymbolSize(&size, (const void *)nothing));
}

cudaError_t copy_3d(cudaArray_t array, cudaPitchedPtr to, cudaPitchedPtr from, cudaExtent extent, cudaMemcpyKind kind) {
    cudaMemcpy3DParms copy = {nullptr, {}, from, array, {}, to, extent, kind};
    return cudaMemcpy3D(&copy);
}

// CUDA 11 has a template of this name.
#define texture try_texture
cudaError_t texture(cudaChannelFormatDesc format, cudaTextureReadMode read, cudaTextureFilterMode filter) {
    cudaResourceDesc resource = {cudaResourceTypePitch2D};
    resource.res.pitch2D = {device, format, 8, 8, 128};
    cudaTextureDesc sampler = {{}, filter, read};
    cudaTextureObject_t object;
    cudaError_t status = cudaCreateTextureObject(&object, &resource, &sampler, nullptr);
    return status ? status : cudaDestroyTextureObject(object);
}

void arrays() {
    auto bytes = cudaCreateChannelDesc<char>(), ints = cudaCreateChannelDesc<int>(), floats = cudaCreateChannelDesc<float>();
    auto halves = cudaCreateChannelDescHalf(), three = cudaCreateChannelDesc(8, 8, 8, 0, cudaChannelFormatKindUnsigned);
    auto unorm = cudaCreateChannelDesc<cudaChannelFormatKindUnsignedNormalized8X1>();
    cudaArray_t array;
    TRY(cudaMallocArray(&array, &three, 8, 8));
    TRY(cudaMallocArray(&array, nullptr, 8, 8));
    TRY(cudaMallocArray(&array, &ints, 0, 8));
    TRY(cudaMallocArray(&array, &ints, 8, 8, cudaArrayLayered));
    TRY(cudaMalloc3DArray(&array, &ints, {8, 0, 8}));
    TRY(cudaMalloc3DArray(&array, &ints, {8, 4, 6}, cudaArrayCubemap));
    TRY(cudaMalloc3DArray(&array, &ints, {8, 8, 1 << 20}));
    TRY(cudaMalloc3DArray(&array, &ints, {8, 4, 2}));
    TRY(cudaMemcpy3D(nullptr));
    TRY(copy_3d(array, {}, {host, 32, 8, 4}, {8, 4, 2}, H2D));
    TRY(copy_3d(array, {}, {host, 32, 8, 4}, {8, 4, 2}, D2H));
    TRY(copy_3d(array, {}, {host, 32, 8, 4}, {8, 4, 2}, H2H));
    TRY(copy_3d(array, {}, {host, 16, 8, 4}, {8, 4, 2}, H2D));
    TRY(copy_3d(array, {}, {host, 32, 8, 3}, {8, 4, 2}, H2D));
    TRY(copy_3d(array, {}, {host, 32, 8, 0}, {8, 4, 1}, H2D));
    TRY(copy_3d(array, {}, {host, 64, 8, 4}, {9, 4, 2}, H2D));
    TRY(copy_3d(array, {}, {host, 32, 8, 4}, {8, 4, 0}, H2D));
    TRY(copy_3d(array, {device, 32, 8, 4}, {host, 32, 8, 4}, {8, 4, 2}, H2D));
    TRY(copy_3d(nullptr, {}, {host, 32, 8, 4}, {8, 4, 2}, H2D));
    TRY(copy_3d(nullptr, {device, 0, 0, 0}, {host, 0, 0, 0}, {8, 1, 1}, H2D));
    TRY(cudaMemcpy2DToArray(array, 0, 0, host, 16, 32, 2, H2D));
    TRY(cudaMemcpy2DToArray(array, 0, 0, host, 32, 32, 2, D2H));
    TRY(cudaMemcpy2DToArray(array, 4, 0, host, 32, 32, 2, H2D));
    TRY(cudaMemcpy2DToArray(nullptr, 0, 0, host, 32, 32, 2, H2D));
    TRY(cudaGetChannelDesc(&three, nullptr));
    TRY(cudaFreeArray(array));

    constexpr auto ELEMENT = cudaReadModeElementType, NORMALISED = cudaReadModeNormalizedFloat;
    constexpr auto POINT = cudaFilterModePoint, LINEAR = cudaFilterModeLinear;
    TRY(texture(bytes, ELEMENT, LINEAR));
    TRY(texture(bytes, NORMALISED, LINEAR));
    TRY(texture(ints, ELEMENT, LINEAR));
    TRY(texture(ints, NORMALISED, POINT));
    TRY(texture(ints, NORMALISED, LINEAR));
    TRY(texture(floats, NORMALISED, POINT));
    TRY(texture(halves, NORMALISED, POINT));
    TRY(texture(halves, ELEMENT, LINEAR));
    TRY(texture(unorm, ELEMENT, LINEAR));
    TRY(texture(unorm, NORMALISED, LINEAR));
    TRY(cudaDestroyTextureObject(0));
    TRY(cudaDestroySurfaceObject(0));
}

void launches() {
    TRY_LAUNCH(nothing<<<0, 1>>>());
    TRY_LAUNCH(nothing<<<1, 0>>>());
    TRY_LAUNCH(nothing<<<1, 1025>>>());
    TRY_LAUNCH(nothing<<<1, dim3(1, 1, 65)>>>());
    TRY_LAUNCH(nothing<<<dim3(1, 65536), 1>>>());
    TRY_LAUNCH(nothing<<<1, 1, 49153>>>());
    TRY_LAUNCH(narrow<<<1, 128>>>());
    TRY(cudaLaunchKernel((void *)nullptr, 1, 1, nullptr, 0, 0));
    TRY(cudaLaunchKernel((void *)store, 1, 1, nullptr, 0, 0));
    TRY(cudaLaunchCooperativeKernel((void *)nothing, 1 << 20, 1024, nullptr, 0, 0));
    TRY(cudaFuncSetAttribute(nothing, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
    TRY(cudaFuncSetAttribute(nothing, cudaFuncAttribute(0), 1));
    TRY(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&number, nothing, 0, 0));
    cudaFuncAttributes found;
    TRY(cudaFuncGetAttributes(&found, (const void *)nullptr));
    TRY(cudaFuncGetAttributes(&found, narrow));
    printf("threads %d, shared %zu, dynamic %d\n", found.maxThreadsPerBlock, found.sharedSizeBytes, found.maxDynamicSharedSizeBytes);
    cudaFunction_t function;
#if CUDART_VERSION >= 12000
    cudaKernel_t kernel;
    TRY(cudaGetKernel(&kernel, (const void *)nothing));
#endif
    TRY(cudaGetFuncBySymbol(&function, (const void *)nothing));
#if CUDART_VERSION >= 13000
    TRY(cudaLaunchKernel((void *)kernel, 1, 1, nullptr, 0, 0));
    TRY(cudaFuncGetAttributes(&found, (void *)kernel));
#endif
}

void streams() {
    cudaStream_t stream;
    cudaEvent_t start, end, untimed;
    cudaGraph_t graph;
    float time;
    int *flag;
    TRY(cudaStreamCreateWithFlags(&stream, 77));
    TRY(cudaEventCreateWithFlags(&start, cudaEventInterprocess));
    TRY(cudaStreamDestroy(0));
    TRY(cudaEventRecord(nullptr));
    TRY(cudaEventDestroy(nullptr));
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&end));
    CHECK(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
    CHECK(cudaMallocHost(&flag, sizeof(int)));
    TRY(cudaEventElapsedTime(&time, start, end));
    *flag = 0;
    CHECK(cudaEventRecord(start, stream));
    wait_for<<<1, 1, 0, stream>>>(flag);
    CHECK(cudaEventRecord(end, stream));
    CHECK(cudaEventRecord(untimed, stream));
    TRY(cudaStreamQuery(stream));
    TRY(cudaEventQuery(end));
    TRY(cudaEventElapsedTime(&time, start, end));
    *(volatile int *)flag = 1;
    TRY(cudaStreamSynchronize(stream));
    TRY(cudaEventElapsedTime(&time, start, untimed));

    TRY(cudaStreamBeginCapture(cudaStreamLegacy, cudaStreamCaptureModeGlobal));
    TRY(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    TRY(cudaMalloc(&pointer, 16));
    TRY_LAUNCH(nothing<<<1, 1, 0, stream>>>());
    TRY(cudaStreamEndCapture(stream, &graph));
}

void fault() {
    TRY_LAUNCH(store<<<1, 1>>>((int *)16), cudaStreamSynchronize(0));
    TRY(cudaPeekAtLastError());
    TRY(cudaDeviceSynchronize());
    TRY(cudaMalloc(&pointer, 16));
    TRY(cudaFree(nullptr));
    TRY(cudaMemcpy(host, device, 4, D2H));
    TRY(cudaGetDevice(&number));
    TRY(cudaSetDevice(0));
    TRY_LAUNCH(nothing<<<1, 1>>>());
}

int main() {
    devices();
    last_error();
    device = allocate<char>(4096), device2 = allocate<char>(4096);
    allocations();
    copies();
    arrays();
    launches();
    streams();
    fault();
    return 0;
}
