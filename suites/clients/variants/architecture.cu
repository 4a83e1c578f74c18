// Which variant of a kernel runs? CAPABILITY, ARCHITECTURE and SPECIFIC say what a card of that capability would run.
#include <cstdio>

__global__ void variant(int *out) {
#ifdef __CUDA_ARCH__
    out[0] = __CUDA_ARCH__;
#endif
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    out[1] = 1;
#endif
}

// Its loop keeps more values than the 64 registers that each of 1,024 threads can have.
__global__ void hungry(unsigned *data, int rounds) {
    constexpr int COUNT = 112;
    unsigned values[COUNT];
#pragma unroll
    for (int at = 0; at < COUNT; at++) values[at] = data[at * 1024 + threadIdx.x];
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int at = 0; at < COUNT; at++) values[at] = values[at] * 5 + values[(at + 1) % COUNT];
    }
#pragma unroll
    for (int at = 0; at < COUNT; at++) data[at * 1024 + threadIdx.x] = values[at];
}

int main() {
    int *out;
    cudaDeviceProp device;
    cudaMallocManaged(&out, 1 << 20);
    cudaMemset(out, 0, 1 << 20);
    cudaGetDeviceProperties(&device, 0);
    variant<<<1, 1>>>(out);
    cudaError_t ran = cudaDeviceSynchronize();
    int capability = device.major * 10 + device.minor, architecture = out[0], is_specific = out[1];
    hungry<<<1, 1024>>>((unsigned *)out, 2);
    bool fits = cudaGetLastError() != cudaErrorLaunchOutOfResources;
    printf("capability %d, __CUDA_ARCH__ %d, specific %d, 1,024 threads fit %d\n", capability, architecture, is_specific, fits);
    return ran || cudaDeviceSynchronize() || capability != CAPABILITY || architecture != ARCHITECTURE || is_specific != SPECIFIC ||
           fits != FITS;
}
