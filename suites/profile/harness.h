// What the recorded programs share: the kernels' arguments, and their launches.
#include <cstdio>
#include <vector>

#define KERNEL extern "C" __global__ void
#define I (blockIdx.x * blockDim.x + threadIdx.x)
#define T threadIdx.x
#define ARGUMENTS float *out, const float *in, const int *index, int n

// Gives `launch_all` a function that launches a list of kernels in one shape. Returns the program's status.
template <class Launches> int run(unsigned seed, int shared_bytes, Launches launch_all)
{
    const int words = 1 << 16;
    std::vector<int> random(words);
    for (int &value : random) value = (seed = seed * 1664525 + 1013904223) >> 9;
    float *out, *in;
    int *index;
    cudaMalloc(&out, 4 * words), cudaMalloc(&in, 4 * words), cudaMalloc(&index, 4 * words);
    cudaMemset(out, 0, 4 * words), cudaMemset(in, 0, 4 * words);
    cudaMemcpy(index, random.data(), 4 * words, cudaMemcpyHostToDevice);
    launch_all([&](dim3 grid, dim3 block, std::vector<void (*)(ARGUMENTS)> kernels) {
        for (auto kernel : kernels) kernel<<<grid, block, shared_bytes>>>(out, in, index, 64);
    });
    cudaError_t status = cudaDeviceSynchronize();
    cudaFree(out), cudaFree(in), cudaFree(index);
    if (status != cudaSuccess) fprintf(stderr, "%s\n", cudaGetErrorName(status));
    return status != cudaSuccess;
}
